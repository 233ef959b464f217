package flow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func onP(model string) *runtimes.ModelRef { return &runtimes.ModelRef{Provider: "p", Model: model} }

func dispatchRegistry() *Registry {
	return &Registry{
		Agents: map[string]AgentDef{
			"main": {
				Model: *onP("a"), Fallbacks: []runtimes.ModelRef{*onP("b")}, Subagents: []string{"helper"}, Budget: Budget{USD: 2},
				Limits: &Limits{Timeout: time.Minute, MaxVetoes: 3}, Guardrails: []Guardrail{{Class: "pii"}}, Contract: &contract.Policy{MaxOutputTokens: 1},
			},
			"helper": {Model: *onP("h"), Subagents: []string{"helper"}, Budget: Budget{Tokens: 50}, Contract: &contract.Policy{MaxOutputTokens: 2}},
			"secret": {Model: *onP("s")},
		},
		Flows: map[string]Spec{
			"fresh": {Agent: "main", Session: SessionFresh}, "child": {Agent: "main", Session: SessionChild, ParentSession: "spec", Pool: "gpu"},
			"strict": {Agent: "main", StrictModel: onP("s")}, "preferred": {Agent: "main", PreferredModel: onP("best")},
		},
		Tenants:      map[string]Tenant{"t": {Agents: []string{"main"}}},
		DirectModels: []runtimes.ModelRef{*onP("a")},
	}
}

func dispatchJSON(fields string) (*Run, error) {
	req := Request{RunID: "r", Input: Prompt("go")}
	if err := json.Unmarshal([]byte("{"+fields+"}"), &req, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if err := req.Validate(); err != nil {
		return nil, err
	}
	return dispatchRegistry().Resolve("t", &req)
}

func TestDispatch(t *testing.T) {
	for fields, want := range map[string]string{
		`"session":"s"`:                                             "session s of ; p:a then [p:b]",
		`"session":"s","flow_id":"fresh"`:                           "session new of ;",
		`"flow_id":"child"`:                                         "session new of spec;",
		`"flow_id":"child","session":"s"`:                           "session new of s;",
		`"flow_id":"child","parent_session":"asked"`:                "session new of asked;",
		`"flow_id":"strict"`:                                        "p:s then []",
		`"flow_id":"strict","model":"p:a"`:                          "not one of agent main's: p:s",
		`"flow_id":"preferred"`:                                     "preferring p:best",
		`"flow_id":"preferred","model":"p:b"`:                       "p:b then [p:b], preferring <nil>",
		`"direct":true,"model":"p:a"`:                               "p:a then []",
		`"direct":true,"model":"p:s"`:                               "cannot be called directly",
		`"timeout":"5s","budget":{"tokens":9}`:                      "5s, 3 vetoes, {9 2}",
		`"timeout":"2m"`:                                            "timeout 2m0s is above the agent's limit of 1m0s",
		`"timeout":"0s"`:                                            "longer than zero",
		`"budget":{"usd":3}`:                                        "budget.usd 3 is above",
		`"budget":{"usd":0}`:                                        "above zero",
		`"on_busy":"wait"`:                                          "queue, reject or interrupt",
		`"output_schema":{"type":"text"}`:                           "output_schema",
		`"interaction_manifest":{"paradigm":"fax"}`:                 "paradigm",
		`"tools":[{"name":"a"},{"name":"a"}]`:                       "two tools",
		`"tool_service":"a.>"`:                                      "tool_service",
		`"input":[{"role":"tool","tool_call_id":"1","content":""}]`: "not an unanswered call",
		`"input":[{"role":"tool","tool_call_id":"1","content":""}],"session":"s"`:                                       "session s",
		`"input":[{"role":"user","content":"a"},{"role":"assistant","tool_calls":[{"id":"1","name":"a","args":"{}"}]}]`: "ends before the results",
	} {
		run, err := dispatchJSON(fields)
		got := fmt.Sprint(err)
		if err == nil {
			session, limits := run.Session, run.Agent.LimitsInForce()
			if run.Founds() {
				session = "new"
			}
			got = fmt.Sprintf("session %s of %s; %s then %v, preferring %v; %v, %d vetoes, %v",
				session, run.ParentSession, run.Agent.Model, run.Agent.Fallbacks, run.Flow.PreferredModel, limits.Timeout, limits.MaxVetoes, run.Agent.Budget)
		}
		check.Contains(t, got, want)
	}
}

func TestSubagentsAreDispatchedUnderTheirParent(t *testing.T) {
	run, err := dispatchJSON(`"flow_id":"child","run_id":"` + strings.Repeat("r", MaxRunIDBytes) + `"`)
	check.OK(t, err)
	check.Equal(t, "agents pinned", len(run.Delegates.Agents), 1)
	_, err = run.Child(Task{RunID: "c", Agent: "secret", Text: "go"})
	check.Equal(t, "an agent that is not listed is unknown", HasCode(err, CodeUnknownAgent), true)

	for depth := 1; depth <= MaxDepth; depth++ {
		parent := run
		run, err = parent.Child(Task{RunID: parent.ChildID(1), Agent: "helper", Text: "go", Budget: Budget{USD: 1, Tokens: 70}})
		check.OK(t, err)
		check.Equal(t, "what it inherits",
			[]any{run.Depth(), run.ParentSession, run.Flow.Pool, len(run.Contracts), run.Agent.Budget, run.Agent.Fallbacks, run.Agent.LimitsInForce().MaxVetoes, len(run.Agent.Guardrails)},
			[]any{depth, parent.Session, "gpu", 1 + depth, Budget{Tokens: 50, USD: 1}, []runtimes.ModelRef{*onP("b")}, 3, 1})
	}
	_, err = run.Child(Task{RunID: "c", Agent: "helper", Text: "go"})
	check.Equal(t, "a fifth level is refused", HasCode(err, CodeRecursionLimit), true)
}
