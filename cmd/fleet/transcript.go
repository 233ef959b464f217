package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type transcriptCmd struct {
	runArg
	Session string `placeholder:"NAME" help:"The session, in place of one of its runs."`
}

func (c *transcriptCmd) Run(g *globals) error {
	query := flow.TranscriptQuery{RunID: cmp.Or(c.ID, c.RunID), Session: c.Session}
	if (query.RunID == "") == (query.Session == "") {
		return errors.New("name either a run or a --session")
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		var transcript struct {
			Messages []flow.TranscriptMessage `json:"messages"`
		}
		for message, err := range fleet.Transcript(ctx, query) {
			if err != nil {
				return err
			}
			transcript.Messages = append(transcript.Messages, message)
		}
		if g.JSON {
			return printJSON(transcript)
		}
		if len(transcript.Messages) == 0 {
			progress("there are no messages")
		}
		for _, message := range transcript.Messages {
			if err := printMessage(message); err != nil {
				return err
			}
		}
		return nil
	})
}

// printMessage indents all text, so that none of it can pass for the start of another message.
func printMessage(m flow.TranscriptMessage) error {
	heading := string(m.Role)
	switch {
	case m.IsError:
		heading += " (error)"
	case m.Incomplete:
		heading += " (incomplete)"
	case m.Clipped:
		heading += " (clipped)"
	}
	lines := []string{m.Content.String()}
	if images := m.Content.Images(); images > 0 {
		lines = append(lines, fmt.Sprintf("[images: %d]", images))
	}
	for _, call := range m.ToolCalls {
		lines = append(lines, "→ "+call.Name+" "+call.Args)
	}
	body := strings.Join(lines, "\n")
	_, err := fmt.Printf("%s:\n  %s\n", heading, strings.ReplaceAll(strings.Trim(cli.Printable(body), "\n"), "\n", "\n  "))
	return err
}
