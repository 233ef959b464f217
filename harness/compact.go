package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/compact"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	defaultThreshold = 0.8
	// outputReserve is kept free in the window for a reply that has no limit of its own.
	outputReserve                     = 8192
	leastSummaryTokens, summaryTokens = 128, 4096
	// maxRescues is how often a prompt that the provider finds too long is compacted and sent again:
	// once with a summary, and once without.
	maxRescues = 2
	// An input of bulkyTokens or more may be what a provider finds too long.
	bulkyTokens = 256
)

// compactionDue is the error with which a try at a reply gives way to a compaction.
type compactionDue struct {
	plan *compact.Plan
	// room is how many tokens a prompt may have, and summary how many the summary may.
	room, summary int
	// blunt means that no model is asked for the summary.
	blunt bool
}

func (*compactionDue) Error() string { return "the conversation must be compacted" }

// measure estimates a prompt's tokens. If it should not be sent as it is, the error says what to do.
func (r *Run) measure(to route, req *runtimes.Request) (tokens int, err error) {
	c, window := &r.state.Conversation, to.facts.ContextWindow
	guess := gate.PromptTokens(req)
	tokens = guess
	if c.Reported > 0 && (window == 0 || c.Reported <= window) {
		tokens = max(guess, c.Reported+gate.Tokens(c.Messages[c.ReportedAt:]...))
	}
	if r.state.Overflow != nil {
		return 0, r.rescue(guess)
	}
	room := r.room(window)
	if window == 0 || float64(tokens) <= cmp.Or(r.agent.Compaction.Threshold, defaultThreshold)*float64(room) {
		return tokens, nil
	}

	// Our guess may be a quarter too high, so only beyond that do we spare the provider the call.
	hopeless, least := window+window/4, guess-gate.Tokens(c.Messages...)+r.inputTokens()
	if least > hopeless {
		return 0, flow.Errorf(flow.CodeInputTooLarge, "the input, with the agent's prompt and tools, has about %d tokens, and %s takes %d", least, to.model, window)
	}
	if r.agent.Compaction.Off {
		if tokens > room && guess > least {
			return 0, gate.Stop(flow.ReasonContextBudget)
		}
		return tokens, nil
	}
	// The plan goes by our guesses, which the provider's count has shown to be so much too low.
	scale := float64(tokens) / float64(guess)
	due := r.planFor(int(float64(room)/scale), least)
	due.summary = summaryFor(room)
	if freed := float64(gate.Tokens(c.Messages...)-due.plan.Tokens()) * scale; freed >= float64(due.summary+room/16) && !r.state.Compacted {
		return 0, due
	}
	if guess > hopeless {
		return 0, gate.Stop(flow.ReasonContextBudget)
	}
	return tokens, nil
}

// room returns how much of a window a prompt may take.
func (r *Run) room(window int) int {
	return window - min(cmp.Or(r.agent.MaxOutputTokens, outputReserve), window/4)
}

func (r *Run) inputTokens() int {
	c := &r.state.Conversation
	return gate.Tokens(c.Messages[c.Input.Start:c.Input.End]...)
}

func summaryFor(room int) int { return min(max(room/8, leastSummaryTokens), summaryTokens) }

// planFor plans for a prompt of at most room tokens, of which so many cannot be compacted.
func (r *Run) planFor(room, fixed int) *compactionDue {
	free := max(0, room-fixed)
	return &compactionDue{plan: compact.NewPlan(&r.state.Conversation, free/4, free/2), room: room, summary: summaryFor(room)}
}

// rescue says what to do about a prompt that the provider has found too long. All that is known of the
// real window is that it is smaller, so the aim is half.
func (r *Run) rescue(guess int) error {
	s, c := r.state, &r.state.Conversation
	input, all := r.inputTokens(), gate.Tokens(c.Messages...)
	due := r.planFor(guess-(all-input)/2, guess-all+input)
	due.blunt = s.Overflows > 1
	due.summary = min(due.summary, max(leastSummaryTokens, (all-input)/4))

	futile := s.Overflows == 1 && due.plan.Tokens() == all
	switch {
	case !futile && !r.agent.Compaction.Off && s.Overflows <= maxRescues:
		return due
	case !c.Answered && (all == input || input >= bulkyTokens && 2*input > all):
		return new(s.Overflow.Error)
	case r.agent.Compaction.Off:
		return gate.Stop(flow.ReasonContextBudget)
	}
	return gate.Stop(flow.ReasonReactiveCompact)
}

// compact journals the shorter conversation. If no model will write its summary, a digest does.
func (r *Run) compact(ctx context.Context, due *compactionDue) error {
	s := r.state
	if len(due.plan.Dropped) > 0 && !due.blunt {
		if err := r.summarise(ctx, due); err != nil {
			return err
		}
	}
	var summary string
	if s.Summary != nil {
		summary = flow.Clip(strings.TrimSpace(*s.Summary), due.summary*gate.BytesPerToken)
	}
	if summary == "" {
		summary = due.plan.Digest(due.summary)
	}
	compaction := due.plan.Compaction(summary)
	compaction.Excerpts, compaction.Workspace = s.Conversation.Excerpts, s.Workspace
	r.add(journal.Record{Compaction: compaction})
	return nil
}

func (r *Run) summarise(ctx context.Context, due *compactionDue) error {
	routes, err := r.routes()
	if err != nil {
		return err
	}
	if model := r.agent.Compaction.Model; model != nil {
		if own, served := r.routeTo(*model, ""); served {
			routes = slices.Insert(slices.DeleteFunc(routes, func(r route) bool { return r.model == *model }), 0, own)
		}
	}
	for i := range routes {
		routes[i].purpose = flow.PurposeSummary
	}
	ctx, leave := r.watchdog.enter(ctx, flow.PhaseCompact)
	defer leave()
	for s := r.state; s.Summary == nil; {
		next, err := r.awaitTry(ctx, routes, s.SummarySetbacks)
		if failure, ok := errors.AsType[*flow.Error](err); ok {
			r.deps.Log.Warn("no model wrote a summary, so the conversation is only abridged", "error", failure)
			return nil
		}
		if err == nil {
			err = r.call(ctx, next, r.summaryPass(next, due))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) summaryPass(to route, due *compactionDue) gate.Pass {
	room := due.room
	if window := to.facts.ContextWindow; window > 0 {
		room = min(room, r.room(window))
	}
	// A contract may insist on the agent's level of thinking, which needs more room than the summary.
	pass := gate.Pass{Request: runtimes.Request{
		Messages: due.plan.Prompt(due.summary, room-room/8), MaxOutputTokens: r.agent.MaxOutputTokens, ThinkLevel: string(r.agent.ThinkLevel),
	}}
	if level := r.agent.ThinkLevel; level == "" || level == contract.LevelOff {
		pass.Ceiling = due.summary
	}
	pass.PromptTokens = gate.PromptTokens(&pass.Request)
	return pass
}
