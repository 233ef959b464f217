package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
)

// maxStdinBytes is the most that any NATS server can carry in a message.
const maxStdinBytes = 64 << 20

// requestFlags are what run and submit have in common.
type requestFlags struct {
	Prompt     []string       `arg:"" optional:"" help:"What to ask. Piped input is added after it."`
	Agent      string         `env:"FLEET_AGENT" placeholder:"NAME" help:"The agent (default: main)."`
	Flow       string         `env:"FLEET_FLOW" placeholder:"NAME" help:"The flow, in place of routing by agent."`
	Session    string         `env:"FLEET_SESSION" placeholder:"NAME" help:"The conversation to continue."`
	RunID      string         `placeholder:"ID" help:"An id that makes it safe to ask again."`
	Model      string         `env:"FLEET_MODEL" placeholder:"PROVIDER:MODEL" help:"The model, such as ollama:qwen3."`
	ThinkLevel contract.Level `env:"FLEET_THINK_LEVEL" placeholder:"LEVEL" help:"How hard the model should think, from off to ultra."`
	Workspace  string         `placeholder:"NAME" help:"One of the tenant's workspaces, for the agent to use."`
	OnBusy     flow.OnBusy    `placeholder:"HOW" help:"If the session is busy: queue (the default), reject or interrupt."`
	Timeout    *flow.Duration `placeholder:"DURATION" help:"A shorter limit on the run's work, such as 90s."`
	attachFlags
}

func (f *requestFlags) request() (flow.Request, error) {
	hint := time.AfterFunc(2*time.Second, func() { progress("waiting for piped input to end; give </dev/null if there is none") })
	piped, err := readPiped(os.Stdin)
	hint.Stop()
	if err != nil {
		return flow.Request{}, err
	}
	text := strings.Join(f.Prompt, " ")
	if text != "" && piped != "" {
		text += "\n\n"
	}
	if text += piped; strings.TrimSpace(text) == "" {
		return flow.Request{}, errors.New("the input is empty: give a prompt, or pipe one in")
	}
	if !utf8.ValidString(text) || !utf8.ValidString(f.Session) {
		return flow.Request{}, errors.New("the prompt or the session is not text in UTF-8")
	}
	req := flow.Request{
		Input: flow.Prompt(text), RunID: f.RunID, AgentID: f.Agent, FlowID: f.Flow,
		Session: f.Session, Model: f.Model, ThinkLevel: f.ThinkLevel, Workspace: f.Workspace, OnBusy: f.OnBusy, Timeout: f.Timeout,
	}
	return req, req.Validate()
}

// readPiped returns nothing if stdin is a terminal.
func readPiped(stdin *os.File) (string, error) {
	if info, err := stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return "", nil //nolint:nilerr // a closed stdin has nothing to read
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stdin, unicode.BOMOverride(encoding.UTF8Validator)), maxStdinBytes+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", errors.New("the piped input is not text in UTF-8")
	case len(text) > maxStdinBytes:
		return "", fmt.Errorf("the piped input is larger than %d MiB", maxStdinBytes>>20)
	}
	return string(text), err
}

func (f *requestFlags) submit(ctx context.Context, fleet *client.Client, req flow.Request) (*client.FlowHandle, error) {
	if err := f.attach(ctx, fleet, &req); err != nil {
		return nil, err
	}
	return fleet.Submit(ctx, req)
}
