package flow

import (
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func testRegistry() *Registry {
	return &Registry{
		Agents: map[string]AgentDef{
			"main": {
				Model: runtimes.ModelRef{Provider: "p", Model: "a"}, Models: []runtimes.ModelRef{{Provider: "p", Model: "b"}},
				Prompt: "Be brief.", MaxOutputTokens: 100, Sampling: runtimes.Sampling{Temperature: new(0.7), TopP: new(0.9)},
				Contract: &contract.Policy{MaxOutputTokens: 2},
			},
			"other": {},
		},
		Flows: map[string]Spec{
			"any":   {Agent: "main"},
			"slack": {Agent: "other", Pool: "gpu", Session: SessionFresh, Sandbox: SandboxNone},
		},
		Routing: []Route{{Agent: "main", Flow: "any"}, {Agent: "main", Channel: "slack", Flow: "slack"}},
		Tenants: map[string]Tenant{
			"all":  {Workspaces: map[string]string{"docs": "/docs"}},
			"acme": {Agents: []string{"main"}, Contract: &contract.Policy{MaxOutputTokens: 1}},
		},
	}
}

func TestRouting(t *testing.T) {
	for _, c := range []struct {
		req               Request
		flow, agent, pool string
	}{
		{Request{}, "any", "main", DefaultPool},
		{Request{Channel: "mail"}, "any", "main", DefaultPool},
		{Request{Channel: "slack"}, "slack", "other", "gpu"},
		{Request{AgentID: "other"}, "", "other", DefaultPool},
		{Request{AgentID: "other", FlowID: "any", Channel: "slack"}, "any", "main", DefaultPool},
	} {
		run, err := testRegistry().Resolve("all", &c.req)
		check.OK(t, err)
		check.Equal(t, "flow, agent and pool", []string{run.Flow.ID, run.Agent.ID, run.Flow.Pool}, []string{c.flow, c.agent, c.pool})
	}
}

func TestARunPinsItsOverridesAndEveryContract(t *testing.T) {
	reg := testRegistry()
	run, err := reg.Resolve("acme", &Request{
		Model: "p:b", MaxIterations: new(3), System: "In French.", Sampling: runtimes.Sampling{Temperature: new(0.0)},
		ModelContract: &contract.Policy{MaxOutputTokens: 3},
	})
	check.OK(t, err)
	check.Equal(t, "the agent", run.Agent, AgentDef{
		ID: "main", Model: runtimes.ModelRef{Provider: "p", Model: "b"}, Prompt: "Be brief.",
		MaxIterations: 3, MaxOutputTokens: 100, Sampling: runtimes.Sampling{Temperature: new(0.0), TopP: new(0.9)},
	})
	check.Equal(t, "the contracts", run.Contracts, []contract.Policy{{MaxOutputTokens: 1}, {MaxOutputTokens: 2}, {MaxOutputTokens: 3}})
	check.Equal(t, "the registry", reg, testRegistry())
}

func TestSessions(t *testing.T) {
	for _, req := range []Request{{RunID: "r"}, {RunID: "r", Session: "s", FlowID: "slack"}} {
		run, err := testRegistry().Resolve("all", &req)
		check.OK(t, err)
		founder, ok := Founder(run.Session)
		check.Equal(t, "the session is made up for the run", run.Founds() && ok && founder == "r", true)
	}
	run, err := testRegistry().Resolve("all", &Request{RunID: "r", Session: "s"})
	check.OK(t, err)
	check.Equal(t, "a named session is kept", run.Session == "s" && !run.Founds(), true)
}

func TestRefusals(t *testing.T) {
	hi := Prompt("hi")
	for cause, c := range map[string]struct {
		tenant string
		req    Request
	}{
		`unknown_agent: there is no agent "other"; the agents are: main`: {"acme", Request{Input: hi, FlowID: "slack"}},
		`model "p:c" is not one of agent main's: p:a, p:b`:               {"all", Request{Input: hi, Model: "p:c"}},
		"max_iterations 51 is above the agent's limit of 50":             {"all", Request{Input: hi, MaxIterations: new(51)}},
		"max_output_tokens 101 is above":                                 {"all", Request{Input: hi, MaxOutputTokens: new(101)}},
		"max_output_tokens must be at least 1":                           {"all", Request{Input: hi, MaxOutputTokens: new(0)}},
		`workspace "docs" is not listed`:                                 {"acme", Request{Input: hi, Workspace: "docs"}},
		"runs without a workspace":                                       {"all", Request{Input: hi, Workspace: "docs", FlowID: "slack"}},
		"session has 257 bytes":                                          {"all", Request{Input: hi, Session: strings.Repeat("s", 257)}},
		"run_id must have 1 to 128":                                      {"all", Request{Input: hi, RunID: strings.Repeat("r", 129)}},
		"too_large: metadata":                                            {"all", Request{Input: hi, Metadata: map[string]string{"k": strings.Repeat("v", MaxMetadataBytes)}}},
		"input[1].role":                                                  {"all", Request{Input: append(hi, InputMessage{Role: "robot", Content: hi[0].Content})}},
		"no message with the role user":                                  {"all", Request{Input: Input{{Role: "system", Content: hi[0].Content}}}},
	} {
		err := c.req.Validate()
		if err == nil {
			_, err = testRegistry().Resolve(c.tenant, &c.req)
		}
		if err == nil {
			t.Fatalf("want a refusal: %s", cause)
		}
		check.Contains(t, err.Error(), cause)
	}
}
