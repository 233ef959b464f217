package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/runtimes"
)

const trials = 400

// Random policies, routes, extra fields, failures and crashes meet providers that log all that they
// receive. The log is judged here, by code that shares nothing with the gate.
func TestNothingLeavesOutsideTheContractsOrTheLedger(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(trials) {
		synctest.Test(t, func(t *testing.T) {
			tr := newTrial(t, seed)
			tr.play()
			check.Equal(t, fmt.Sprint("the findings with seed ", seed), tr.findings(), nil)
			for _, e := range tr.state.Ledger() {
				seen[string(e.Purpose)]++
				seen[string(e.Outcome)]++
				seen[string(e.Outcome)+" "+e.Violation]++
			}
		})
	}
	for _, kind := range []string{
		"retry", "fallback", "vision", "completed", "lost", "denied model-not-allowed", "denied auth-origin-not-allowed",
		"denied thinking-not-allowed", "denied thinking-level-mismatch", "denied output-limit-exceeded", "error model-not-allowed",
	} {
		check.Equal(t, "the trials met "+kind, seen[kind] > 0, true)
	}
}

// The same judge must object when either half of the gate is taken out.
func TestTheJudgeObjectsWithoutTheGate(t *testing.T) {
	for finding, sabotage := range map[string]func(*trial){
		"outside a policy": func(tr *trial) { tr.unchecked = true },
		"not in the ledger": func(tr *trial) {
			_, _ = runtimes.Invoke(tr.t.Context(), tr.others["a"].Runtime, &runtimes.Request{Model: "x", MaxOutputTokens: 1})
		},
	} {
		var findings []string
		for seed := range uint64(20) {
			synctest.Test(t, func(t *testing.T) {
				tr := newTrial(t, seed)
				sabotage(tr)
				tr.play()
				findings = append(findings, tr.findings()...)
			})
		}
		check.Contains(t, strings.Join(findings, "\n"), finding)
	}
}

type trial struct {
	*stage
	random    *rand.Rand
	pinned    []contract.Policy
	inForce   []contract.Policy
	unchecked bool
	log       []received
}

// received is a request as its provider saw it.
type received struct {
	provider, origin, key string
	inForce               []contract.Policy
	// announced is the call that the stored journal had open at that moment, if any.
	announced *flow.Call
	number    int
	body      struct {
		Model    string `json:"model"`
		Limit    int    `json:"max_tokens"`
		Other    int    `json:"n_predict"`
		Replies  int    `json:"n"`
		Effort   string `json:"reasoning_effort"`
		Thinking bool   `json:"think"`
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (tr *trial) model() runtimes.ModelRef {
	return runtimes.ModelRef{Provider: pick(tr.random, "a", "b"), Model: pick(tr.random, "x", "y", "z")}
}

func (tr *trial) policy() contract.Policy {
	r := tr.random
	p := contract.Policy{
		AllowedModels: []contract.Model{{Provider: "a", ID: "x"}}, AllowedProviders: pick(r, []string{"a"}, []string{"a", "b"}, []string{"a", "b"}),
		AllowedAuthOrigins: pick(r, []string{"a", "b"}, []string{"a", "b", "own"}), MaxOutputTokens: pick(r, 50, 100, 200), Thinking: r.IntN(3) > 0,
	}
	for range 12 {
		model := tr.model()
		p.AllowedModels = append(p.AllowedModels, contract.Model{Provider: model.Provider, ID: model.Model})
	}
	if p.Thinking && r.IntN(6) == 0 {
		p.ThinkingLevel = pick(r, contract.LevelOff, contract.LevelLow)
	}
	return p
}

func newTrial(t *testing.T, seed uint64) *trial {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	tr := &trial{stage: newStage(t, nil), random: r}
	tr.others = map[string]runtimes.Provider{"a": tr.newProvider("a"), "b": tr.newProvider("b")}
	agent := &tr.run.Agent
	agent.Model, agent.VisionModel = tr.model(), new(tr.model())
	agent.MaxOutputTokens, agent.ThinkLevel = pick(r, 0, 0, 50, 150), pick(r, "", "", contract.LevelOff, contract.LevelLow)
	for range r.IntN(4) {
		agent.Fallbacks = append(agent.Fallbacks, tr.model())
	}
	for range r.IntN(3) {
		tr.pinned = append(tr.pinned, tr.policy())
	}
	if r.IntN(5) == 0 {
		tr.run.Request.Input[0].Content = runtimes.Content{runtimes.Image("image/png", []byte("photo"))}
	}
	return tr
}

func (tr *trial) newProvider(name string) runtimes.Provider {
	r, w := tr.random, &wire{}
	origin, extra := pick(r, name, name, name, "own"), ""
	if r.IntN(3) == 0 {
		extra = pick(r, `{"model":"y"}`, `{"max_tokens":120}`, `{"n_predict":999}`, `{"n":3}`, `{"think":true}`, `{"reasoning_effort":"high"}`, `{"top_k":5}`)
	}
	w.script = func(_ context.Context, call *scripted.Call) {
		got := received{provider: name, origin: origin, key: call.Header.Get("Authorization"), inForce: tr.inForce}
		check.OK(tr.t, json.Unmarshal([]byte(w.bodies[len(w.bodies)-1]), &got.body))
		for _, record := range tr.stored {
			if record.CallStart != nil {
				got.announced, got.number = &record.CallStart.Call, got.number+1
			} else if record.CallEnd != nil {
				got.announced = nil
			}
		}
		tr.log = append(tr.log, got)
		pick(r,
			func() { call.Fail(http.StatusInternalServerError, "", "down") },
			func() { call.Fail(http.StatusUnauthorized, "", "who?") },
			func() { call.Write("broken o") },
			func() { call.Use(pick(r, "write", "look"), "{}") },
			func() { call.Use("read", "{}") },
			func() { call.Say("Yes") },
		)()
	}
	return runtimes.Provider{Runtime: w.runtime(tr.t, "key-"+name, extra), AuthOrigin: origin, Models: map[string]runtimes.ModelFacts{"z": {Vision: true}}}
}

// play gives the run to one worker after another, each with a policy of its own, until one survives.
func (tr *trial) play() {
	for outcome := (*flow.Outcome)(nil); outcome == nil; outcome = tr.attempt(tr.t.Context()) {
		tr.commitsLeft, tr.storeLast = tr.random.IntN(6)-1, tr.random.IntN(2) == 0
		if tr.inForce = tr.pinned; tr.random.IntN(5) > 0 {
			tr.inForce = append([]contract.Policy{tr.policy()}, tr.pinned...)
		}
		if !tr.unchecked {
			tr.policies = tr.inForce
		}
	}
	tr.fold()
}

func (tr *trial) findings() (findings []string) {
	find := func(wrong bool, what string, detail any) {
		if wrong {
			findings = append(findings, fmt.Sprintf("%s: %+v", what, detail))
		}
	}
	made := slices.DeleteFunc(slices.Clone(tr.state.Ledger()), func(e flow.LedgerEntry) bool { return e.Outcome == flow.CallDenied })
	for i, got := range tr.log {
		find(slices.ContainsFunc(got.inForce, got.breaks), "outside a policy", got)
		find(got.key != "Bearer key-"+got.provider, "another provider's key", got)
		if got.announced == nil || i > 0 && tr.log[i-1].number == got.number {
			find(true, "not in the ledger", got)
			continue
		}
		entry := made[got.number-1]
		find(entry.Provider != got.provider || entry.Violation != "" || len(entry.Contracts) != len(got.inForce), "not as the ledger says", entry)
		if entry.Outcome == flow.CallLost { // only its start was stored, before it had bytes
			continue
		}
		find(entry.Model != got.body.Model || entry.MaxOutputTokens != got.body.Limit || entry.Thinking != got.thinks(), "not as the ledger says", entry)
		later := tr.policy()
		c, err := contract.Snapshot(later)
		find(err != nil || got.breaks(later) && entry.Recheck(c) == nil, "passed by an audit", entry)
	}
	for _, entry := range made {
		find(entry.Outcome == "" || entry.Spend == nil, "a call with no end", entry)
	}
	return findings
}

func (got received) thinks() bool {
	return got.body.Thinking || got.body.Effort != "" && got.body.Effort != "none"
}

func (got received) breaks(p contract.Policy) bool {
	b := got.body
	return !slices.Contains(p.AllowedModels, contract.Model{Provider: got.provider, ID: b.Model}) ||
		!slices.Contains(p.AllowedProviders, got.provider) || !slices.Contains(p.AllowedAuthOrigins, got.origin) ||
		b.Limit < 1 || b.Limit > p.MaxOutputTokens || b.Other != 0 || b.Replies > 1 ||
		got.thinks() && (!p.Thinking || p.ThinkingLevel == "off") ||
		p.ThinkingLevel != "" && p.ThinkingLevel != "off" && b.Effort != string(p.ThinkingLevel)
}
