package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// An Approval asks for a decision on one of the latest reply's tool calls.
type Approval struct {
	CallID  string    `json:"call_id"`
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	// Name is the tool's, however the model spelt it.
	Name string `json:"name"`
}

// A ToolStart is stored before one of the latest reply's tool calls runs.
type ToolStart struct {
	ID string `json:"id"`
	// Name is the tool's, if the model misspelt it.
	Name string `json:"name"`
	// Effect means that the call may change something.
	Effect bool `json:"effect"`
	// Repeatable means that running the call a second time does no harm.
	Repeatable bool `json:"repeatable"`
	// Reuse means that the result stays true until a call with an effect.
	Reuse bool `json:"reuse"`
	// Child is the run of the subagent that the call starts, and Share is its budget.
	Child string      `json:"child"`
	Share flow.Budget `json:"share"`
}

// A ToolEnd is the result of a tool call.
type ToolEnd struct {
	ID string `json:"id"`
	// Text is what the model is told: the result or, if Failed, the error.
	Text   string           `json:"text"`
	Images runtimes.Content `json:"images"`
	// Ref is the blob with the whole result, if Text is an excerpt.
	Ref    string `json:"ref"`
	Failed bool   `json:"failed"`
	// Unknown means that the call was interrupted and may have had its effect.
	Unknown    bool  `json:"unknown"`
	Reused     bool  `json:"reused"`
	DurationMS int64 `json:"duration_ms"`

	Finding      *Finding          `json:"finding"`
	Capabilities []flow.Capability `json:"capabilities"`
	Child        *ChildSpend       `json:"child"`
}

// ChildSpend is what a subagent used, with its own subagents.
type ChildSpend struct {
	Usage runtimes.Usage `json:"usage"`
	Cost  flow.Cost      `json:"cost"`
	Spent flow.Budget    `json:"spent"`
}

// Refusal returns the result of a call that was not run.
func Refusal(id, text string) *ToolEnd { return &ToolEnd{ID: id, Text: text, Failed: true} }

// UnknownOutcome returns the result of an interrupted call that must not be repeated blindly.
func UnknownOutcome(id, cause string) *ToolEnd {
	text := "outcome unknown: " + cause + ". It may or may not have taken effect, so check before calling it again."
	return &ToolEnd{ID: id, Text: text, Failed: true, Unknown: true}
}

// NoResult returns the result of a call that had no effect and was not finished.
func NoResult(id string) *ToolEnd {
	return Refusal(id, "no result: the run was interrupted before the tool had any effect")
}

// ChildResult returns the result of a call whose subagent has ended.
func ChildResult(id string, done *Done) *ToolEnd {
	out := &done.Outcome
	end := &ToolEnd{
		ID: id, Text: out.FinalText, Failed: out.Status != flow.StatusCompleted, DurationMS: out.DurationMS,
		Child: &ChildSpend{Usage: out.TokenBreakdown, Cost: *cmp.Or(out.EstimatedCost, &flow.Cost{}), Spent: done.Spent},
	}
	switch {
	case out.Error != nil:
		end.Text = "the subagent failed: " + out.Error.Error()
	case end.Failed && out.FinalText == "":
		end.Text = fmt.Sprintf("the subagent did not finish (%s)", out.TerminateReason.Kind)
	case end.Failed:
		end.Text = fmt.Sprintf("the subagent did not finish (%s). Its last words:\n%s", out.TerminateReason.Kind, out.FinalText)
	}
	return end
}
