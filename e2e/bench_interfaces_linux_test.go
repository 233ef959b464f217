package e2e

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// BenchmarkInterfaces times a lone run of one model call, by each way in. Its answer is as large as its input.
func BenchmarkInterfaces(b *testing.B) {
	r := newRig(b, setup{})
	packed, err := client.New(r.nc, client.Options{Encoding: codec.Msgpack})
	check.OK(b, err)
	for _, size := range []int{100, 500_000} {
		prompt := "echo\n" + prose(size)
		req := say(prompt)
		chat := fmt.Sprintf(`{"model": "agent/main", "messages": [{"role": "user", "content": %q}]`, prompt)
		piped, alone := r.command("run"), command{dir: r.dir, args: []string{"fleet", "run", "--config", "fleet.yaml"}}
		piped.stdin, alone.stdin = prompt, prompt
		way := func(name string, op func() error) { r.time(b, fmt.Sprint(name, "/", size, "B"), op) }

		way("json", r.do(req))
		way("msgpack", func() error { return completed(packed.Run(r.ctx, req)) })
		way("session", func() error { return r.do(flow.Request{Input: req.Input, Session: flow.NewRunID()})() })
		way("go-stream", func() error { return r.follow(req, func(flow.Event) {}) })
		way("chat", r.fetch("/v1/chat/completions", chat+"}", `"stop"`))
		way("chat-stream", r.fetch("/v1/chat/completions", chat+`, "stream": true}`, "[DONE]"))
		way("http-run", r.fetch("/v1/runs?wait=true", fmt.Sprintf(`{"input": %q}`, prompt), `"completed"`))
		way("console", func() error { // the two requests with which it tries an agent
			id := flow.NewRunID()
			if err := r.fetch("/v1/runs", fmt.Sprintf(`{"run_id": %q, "input": %q}`, id, prompt), id)(); err != nil {
				return err
			}
			return r.fetch("/v1/runs/"+id+"/events", "", "event: complete")()
		})
		way("cli", r.program(piped))
		way("cli-alone", r.program(alone))
	}
}

// BenchmarkReads times each way to look at a finished run. The console reads by HTTP.
func BenchmarkReads(b *testing.B) {
	r := newRig(b, setup{agent: "tools: [note]"})
	for _, run := range [][2]string{
		{"4steps", notes(4)},
		{"500steps", notes(500)},
		{"12MB", use(1, 200, "note", `{"text":"# `+prose(30_000)+`"}`)},
	} {
		id := run[0]
		check.OK(b, r.do(flow.Request{RunID: id, Input: flow.Prompt(run[1])})())
		for _, read := range []struct {
			verb, path string
			op         func() error
		}{
			{"get", "", func() error { return completed(r.Get(r.ctx, id)) }},
			{"watch", "/events", func() error { return drain(r.Handle(id).Events(r.ctx)) }},
			{"transcript", "/transcript", func() error { return drain(r.Transcript(r.ctx, flow.TranscriptQuery{RunID: id})) }},
			{"audit", "/audit", func() error { return failure(r.Audit(r.ctx, id)) }},
		} {
			r.time(b, read.verb+"/go/"+id, read.op)
			r.time(b, read.verb+"/http/"+id, r.fetch("/v1/runs/"+id+read.path, "", "{"))
			r.time(b, read.verb+"/cli/"+id, r.program(r.command(read.verb, id)))
		}
	}
	r.time(b, "console/page", r.fetch("/", "", "<html"))
	for _, view := range []string{"runs", "workers", "usage"} {
		r.time(b, "console/"+view, r.fetch("/v1/"+view, "", "{"))
	}
}

// follow runs a request, and shows each of its events to see.
func (r *rig) follow(req flow.Request, see func(flow.Event)) error {
	for event, err := range r.Stream(r.ctx, req, func(*client.FlowHandle) {}) {
		if see(event); err != nil || event.Type == flow.EventComplete {
			return completed(event.Outcome.Run, err)
		}
	}
	return io.ErrUnexpectedEOF
}

// fetch returns an operation that gets a path of the gateway, or posts a body, and expects some text in the answer.
func (r *rig) fetch(path, body, want string) func() error {
	return func() error {
		req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.http+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		if body != "" {
			req.Method = http.MethodPost
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		if err == nil && (resp.StatusCode >= 300 || !bytes.Contains(answer, []byte(want))) {
			return fmt.Errorf("%s answered %s, where %q was expected: %.300s", path, resp.Status, want, answer)
		}
		return err
	}
}

// program returns an operation that runs a command. Unlike run, it keeps no output.
func (r *rig) program(c command) func() error {
	return func() error {
		cmd := exec.CommandContext(r.ctx, filepath.Join(binDir, c.args[0]), c.args[1:]...)
		var stderr bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stderr = c.dir, append([]string{}, c.env...), &stderr
		if c.stdin != "" {
			cmd.Stdin = strings.NewReader(c.stdin)
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%v: %w: %s", c.args, err, &stderr)
		}
		return nil
	}
}

func drain[T any](items iter.Seq2[T, error]) error {
	for _, err := range items {
		if err != nil {
			return err
		}
	}
	return nil
}

func failure[T any](_ T, err error) error { return err }
