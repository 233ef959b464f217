// Package gate is the only way from a run to a model. It keeps the runtimes to itself, so no code
// in the harness, ours or an embedding program's, can reach one without every contract being checked
// and the call being journaled.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

// ErrCancelled is the cause of a run's context when the run is cancelled.
var ErrCancelled = errors.New("the run was cancelled")

// Stopped is the error, or the cause of a context, with which a limit ends a run.
type Stopped struct{ Reason flow.TerminateReason }

// Error names the limit.
func (s *Stopped) Error() string { return "the run was stopped: " + string(s.Reason.Kind) }

// Stop returns the error for a limit that has nothing to add to its kind.
func Stop(kind flow.ReasonKind) *Stopped { return &Stopped{flow.TerminateReason{Kind: kind}} }

// A Journal is the durable record of one run.
type Journal interface {
	// State reflects every record added, committed or not.
	State() *journal.State
	// Add holds records back for the next commit. Records with no effect between them share one.
	Add(records ...journal.Record)
	// Commit stores what was added. It is not cut short by ctx, since its result must be known.
	// After an error the run belongs to someone else, and nothing more may be done for it.
	Commit(ctx context.Context) error
}

// A Listener gets a reply while the model writes it.
type Listener interface {
	Stream(requestID string, delta runtimes.Delta)
	// Partial returns the answer's text so far.
	Partial() (requestID, text string)
}

// An Observer is shown each request that has passed the checks and is about to be sent. It gets a
// copy, so it cannot change what is sent.
type Observer func(ctx context.Context, requestID string, payload runtimes.Payload)

// A Gate leads to a worker's providers, under some contracts.
type Gate struct {
	providers map[string]runtimes.Provider
	breakers  map[string]*Breaker
	habits    *habits
	observe   Observer
	purse     Purse
	throttle  Throttle
	contracts []*contract.Contract
	hashes    []string
}

// New returns a gate with no contract. observe may be nil.
func New(providers map[string]runtimes.Provider, observe Observer) *Gate {
	g := &Gate{providers: maps.Clone(providers), breakers: map[string]*Breaker{}, habits: new(habits), observe: observe}
	for name := range providers {
		g.breakers[name] = new(Breaker)
	}
	return g
}

// With returns a gate that enforces the policies as well as those of g. It copies them, so later
// changes have no effect.
func (g *Gate) With(policies ...contract.Policy) (*Gate, error) {
	stricter := *g
	for _, policy := range policies {
		c, err := contract.Snapshot(policy)
		if err != nil {
			return nil, err
		}
		stricter.contracts = append(slices.Clip(stricter.contracts), c)
		stricter.hashes = append(slices.Clip(stricter.hashes), c.Hash())
	}
	return &stricter, nil
}

// Facts returns what is known of a model, and whether this worker has its provider.
func (g *Gate) Facts(model runtimes.ModelRef) (facts runtimes.ModelFacts, served bool) {
	provider := g.providers[model.Provider]
	return provider.Facts(model.Model), provider.Runtime != nil
}

// Breaker returns what this worker's runs have seen of a provider's health.
func (g *Gate) Breaker(provider string) *Breaker {
	if breaker := g.breakers[provider]; breaker != nil {
		return breaker
	}
	return new(Breaker)
}

// Capabilities returns what a provider's runtime declares, or nothing if this worker lacks it.
func (g *Gate) Capabilities(provider string) runtimes.Capabilities {
	if runtime := g.providers[provider].Runtime; runtime != nil {
		return runtime.Capabilities()
	}
	return runtimes.Capabilities{}
}

// Allows returns the [*contract.Violation] for which a call would be denied, and makes no call.
func (g *Gate) Allows(model runtimes.ModelRef, req runtimes.Request) error {
	return g.newDispatch(Pass{Model: model, Request: req}).checkRoute()
}

// A Pass is one try at a model call, for one run.
type Pass struct {
	Journal  Journal
	Listener Listener
	Tracer   telemetry.Tracer
	Log      *slog.Logger

	Purpose flow.Purpose
	Model   runtimes.ModelRef
	// Sees means that the model may be sent images. If not, those from tools become notices.
	Sees bool
	// Request needs no model and no hook. If it has no output limit, it gets the largest allowed.
	Request runtimes.Request
	// Ceiling, if not zero, lowers the output limit to at most this.
	Ceiling int
	// PromptTokens is the request's size, by estimate.
	PromptTokens int
	// Guard screens the reply before any of it is streamed or stored.
	Guard *guard.Guard
	// Progress is called whenever the provider shows a sign of life.
	Progress func()
	// Pause is called before a wait for a provider's limits. The wait lasts no longer than the context
	// that it returns, and resume is called after it.
	Pause func(context.Context) (_ context.Context, resume func())
}

// Call makes at most one provider request. What came of it, be that a reply, a failure or a denial,
// is then in the journal's state. An error means that the run cannot go on here.
func (g *Gate) Call(ctx context.Context, p Pass) error {
	d := g.newDispatch(p)
	if ctx.Err() != nil {
		p.Journal.Add(journal.Record{Denial: &journal.Denial{Call: d.call, Reason: flow.DeniedByAbort}})
		return context.Cause(ctx)
	}
	if err := d.checkRoute(); err != nil {
		p.Journal.Add(journal.Record{Denial: &journal.Denial{Call: d.call, Reason: flow.DeniedByContract, Error: violation(err)}})
		return nil
	}
	if d.provider.Runtime == nil {
		known := strings.Join(slices.Sorted(maps.Keys(g.providers)), ", ")
		return flow.Errorf(flow.CodeUnknownProvider, "the worker has no provider %q; it has: %s", p.Model.Provider, known)
	}

	denial, settle, err := d.admit(ctx)
	if denial != nil {
		p.Journal.Add(journal.Record{Denial: denial})
	}
	if denial != nil || err != nil {
		return err
	}
	var used flow.Budget
	defer func() { settle(used) }()

	// The start is stored before the runtime sees the request, or reads a key.
	start := &journal.CallStart{Call: d.call, ContextWindow: d.facts.ContextWindow, Rationed: d.rationed, Estimate: d.ifLost()}
	p.Journal.Add(journal.Record{CallStart: start})
	if err := p.Journal.Commit(ctx); err != nil {
		return err
	}
	end := d.send(ctx)
	p.Journal.Add(journal.Record{CallEnd: end})
	if used = end.Spend.Charge(); end.Outcome == flow.CallCompleted {
		g.habits.learn(p.Model, p.PromptTokens, end.Spend.Usage)
	}
	g.breakers[p.Model.Provider].observe(end)
	if end.Outcome == flow.CallAborted {
		return context.Cause(ctx)
	}
	return nil
}
