package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

// lineWidth bounds the arguments and errors in a line of progress.
const lineWidth = 100

var errNoOutput = errors.New("the answer cannot be written")

// show follows a run to its end, with the model's text on stdout and progress on stderr.
// It calls waiting, if that is set, whenever the run parks.
func show(ctx context.Context, handle *client.FlowHandle, waiting func(flow.WaitKind)) error {
	p := &printer{answer: os.Stdout, progress: os.Stderr}
	for event, err := range handle.Events(ctx) {
		if err != nil {
			p.endLine()
			return err
		}
		if p.print(event); p.err != nil {
			return fmt.Errorf("%w: %w", errNoOutput, p.err)
		}
		if event.Type == flow.EventWaiting && waiting != nil {
			waiting(event.WaitingFor)
		}
		if event.Type == flow.EventComplete {
			return exitFor(event.Outcome.Run)
		}
	}
	return nil
}

// A printer shows a run's events to a person.
//
// What is printed cannot be taken back. So when a call breaks off and is made again, the new reply
// is held back while it agrees with what was shown, and printed whole if it turns out to differ.
type printer struct {
	answer, progress io.Writer

	// shown is the printed text of the reply in progress, and confirmed is how much of that the
	// current call has written.
	shown     strings.Builder
	confirmed int
	// last is the latest whole reply, after those that it continues.
	last string
	// whole means that shown is a whole reply, and continued that the next goes on from it.
	whole, continued bool
	midLine          bool
	// err is the first failure to write the answer.
	err error
}

func (p *printer) print(event flow.Event) {
	switch event.Type {
	case flow.EventStarted:
		if event.Attempt > 1 {
			p.note("taken over by %s (attempt %d)", event.Worker, event.Attempt)
		}
	case flow.EventProviderRequest:
		if p.whole && !p.continued {
			p.endReply()
		}
		if p.confirmed = 0; event.Purpose != flow.PurposeMain {
			p.note("%s: %s", event.Purpose, cli.OneLine(event.Provider+":"+event.Model, lineWidth))
		}
	case flow.EventDelta:
		p.write(event.Text)
	case flow.EventMessage:
		if !event.Clipped { // else the outcome brings the rest
			p.replied(event.Text)
		}
	case flow.EventSteer:
		if p.continued = event.Reason == string(flow.SteerContinue); p.continued {
			p.shown.Reset()
			return
		}
		p.endReply()
		p.note("that reply was sent back: %s", cli.OneLine(event.Text, 2*lineWidth))
	case flow.EventSafetyBlock:
		if !event.Masked {
			p.endLine()
			p.note("a guardrail blocked the %s: %s", event.Surface, cli.OneLine(event.Reason, lineWidth))
		}
	case flow.EventApprovalRequired:
		p.endReply()
		p.note("%s %s needs approval: fleet approve %s %s", cli.OneLine(event.Name, lineWidth), cli.OneLine(string(event.Args), lineWidth), event.RunID, event.ApprovalID)
	case flow.EventWaiting:
		if event.WaitingFor == flow.WaitProvider || event.WaitingFor == flow.WaitBudget {
			p.note("waiting for the %s", event.WaitingFor)
		}
	case flow.EventToolCallStart:
		p.endReply()
		p.note("→ %s %s", cli.OneLine(event.Name, lineWidth), cli.OneLine(string(event.Args), lineWidth))
	case flow.EventToolCallDone:
		if event.Error != "" {
			p.note("  failed: %s", cli.OneLine(event.Error, lineWidth))
		}
	case flow.EventComplete:
		p.complete(event.Outcome.Run)
	default:
	}
}

func (p *printer) write(text string) {
	unconfirmed := p.shown.String()[p.confirmed:]
	common := min(len(text), len(unconfirmed))
	if text[:common] != unconfirmed[:common] {
		p.startOver()
		common = 0
	}
	p.confirmed += len(text)
	if text = text[common:]; text != "" {
		p.shown.WriteString(text)
		p.output(cli.Printable(text))
	}
}

// startOver disowns the text that was shown, and prints again the part that still holds.
func (p *printer) startOver() {
	agreed := p.shown.String()[:p.confirmed]
	p.endLine()
	p.note("that reply broke off; this one replaces it")
	p.shown.Reset()
	p.confirmed = 0
	p.write(agreed)
}

// replied leaves the line open, for a continuation.
func (p *printer) replied(text string) {
	if p.confirmed < p.shown.Len() {
		p.startOver()
	}
	if !p.continued {
		p.last = ""
	}
	p.last, p.whole, p.continued = p.last+text, true, false
}

func (p *printer) endReply() {
	if p.confirmed < p.shown.Len() {
		p.startOver()
	}
	p.endLine()
	p.shown.Reset()
	p.confirmed, p.whole = 0, false
}

func (p *printer) complete(outcome *flow.Outcome) {
	if text := outcome.FinalText; text != p.last { // no message event had it whole
		if p.continued {
			text = strings.TrimPrefix(text, p.last)
		} else if p.whole {
			p.endReply()
		}
		p.confirmed = 0
		p.write(text)
	}
	p.endLine()
	for _, warning := range outcome.Warnings {
		p.note("warning: %s", cli.Printable(warning))
	}
	p.note("%s", summary(outcome))
}

func (p *printer) endLine() {
	if p.midLine {
		p.output("\n")
	}
}

func (p *printer) output(text string) {
	if text != "" && p.err == nil {
		_, p.err = io.WriteString(p.answer, text)
		p.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (p *printer) note(format string, args ...any) { fmt.Fprintf(p.progress, format+"\n", args...) }

// summary says in a line how a run ended.
func summary(o *flow.Outcome) string {
	line := fmt.Sprintf("run %s %s", o.RunID, o.Status)
	switch {
	case o.Error != nil:
		return line + ": " + cli.Printable(o.Error.Error())
	case o.Status == flow.StatusStopped:
		line += " (" + cli.OneLine(strings.TrimSuffix(string(o.TerminateReason.Kind)+": "+o.TerminateReason.Reason, ": "), 2*lineWidth) + ")"
	}
	line += fmt.Sprintf(" in %.1fs, %d tokens", float64(o.DurationMS)/1000, o.TotalTokens)
	if cost := o.EstimatedCost; cost != nil && cost.Status == flow.CostComplete {
		line += fmt.Sprintf(", $%.6f", cost.USD)
	}
	return line
}
