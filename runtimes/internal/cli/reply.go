package cli

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/receipt"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// fenced matches a value in a Markdown code block, which models write however they are asked.
var fenced = regexp.MustCompile("(?s)^```[A-Za-z]*\\s(.*)```$")

// A Reply is what a CLI has said so far.
type Reply struct {
	// Whole is the text, or the structured value, in one piece. For a plain reply, what was passed
	// to [Reply.Say] takes its place.
	Whole string
	// Stop is empty until the CLI says that the reply is over.
	Stop runtimes.StopReason
	// Model is the name that the provider gave, if the CLI passes it on.
	Model   string
	Usage   runtimes.Usage
	CostUSD *float64
	// Report is the CLI's own account of a failure.
	Report *Report

	task            *Task
	profile         *Profile
	emit            func(runtimes.Delta)
	said, reasoning strings.Builder
	malformed       bool
}

// Structured reports whether the reply has to fit a schema.
func (r *Reply) Structured() bool { return r.task.Parsed != nil }

// Silent reports whether nothing has been passed to [Reply.Say].
func (r *Reply) Silent() bool { return r.said.Len() == 0 }

// Say adds to the text. A structured reply is passed on only once it has been checked.
func (r *Reply) Say(text string) {
	r.said.WriteString(text)
	if !r.Structured() {
		r.pass(runtimes.DeltaAnswer, text)
	}
}

// Think adds to the reasoning.
func (r *Reply) Think(text string) {
	r.reasoning.WriteString(text)
	r.pass(runtimes.DeltaReasoning, text)
}

func (r *Reply) pass(kind runtimes.DeltaKind, text string) {
	if text != "" {
		r.emit(runtimes.Delta{Kind: kind, Text: text})
	}
}

// read goes on after a malformed line, for what follows may tell why the CLI failed.
func (r *Reply) read(line []byte) error {
	if line[0] != '{' {
		r.malformed = true
		return nil
	}
	err := r.profile.Read(r, line)
	if errors.Is(err, process.ErrEnough) {
		return err
	}
	r.malformed = r.malformed || err != nil
	return nil
}

// judge decides what came of the call.
func (r *Reply) judge(exit process.Exit) (*runtimes.Result, *runtimes.Failure) {
	if r.Report != nil || r.malformed || r.Stop == "" || exit.Code != 0 && !exit.Stopped {
		return nil, r.explain(exit)
	}
	result := &runtimes.Result{
		Message: runtimes.Message{Role: runtimes.RoleAssistant, Reasoning: r.reasoning.String()},
		Stop:    r.Stop, Model: r.Model, Usage: r.Usage, CostUSD: r.CostUSD, Warnings: r.task.warnings,
	}
	text, tool := cmp.Or(r.said.String(), r.Whole), r.task.tool.Name
	if r.Structured() && r.Stop == runtimes.StopEnd {
		text = fenced.ReplaceAllString(strings.TrimSpace(cmp.Or(r.Whole, text)), "$1")
		if text = strings.TrimSpace(text); runtimes.ValidateJSON(r.task.Schema, jsontext.Value(text)) != nil {
			return nil, receipt.Misfit(r.profile.Name)
		}
	}
	switch {
	case tool != "" && r.Stop == runtimes.StopEnd:
		result.Stop = runtimes.StopToolCalls
		result.Message.ToolCalls = []runtimes.ToolCall{{ID: r.profile.CallID, Name: tool, Args: text}}
		r.pass(runtimes.DeltaToolCall, text)
	case r.Structured() || r.Silent():
		r.pass(runtimes.DeltaAnswer, text)
		fallthrough
	default:
		result.Message.Content = runtimes.Text(text)
	}
	receipt.Settle(result, r.task.Model, r.task.MaxOutputTokens)
	return result, nil
}
