package harness

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// batch is a scenario of one reply's calls. Those of fetch, put and edit take a second each.
func batch(seconds time.Duration, ran string, specs ...string) scenario {
	return scenario{script: steps(calls(specs...), say("Yes")), answer: "Yes", ran: ran, took: seconds * time.Second}
}

func (sc scenario) with(given func(*stage)) scenario {
	sc.given = given
	return sc
}

// showing checks what the model is shown in its last request.
func (sc scenario) showing(parts ...string) scenario {
	sc.then = func(t *testing.T, s *stage, _ *flow.Outcome) {
		t.Helper()
		check.Contains(t, s.sent(len(s.script().requests)-1), parts...)
	}
	return sc
}

func TestGroups(t *testing.T) {
	play(t, map[string]scenario{
		"reads go together, and their results stay in order": batch(1, "1 2 3", "fetch a", "fetch bb", "fetch ccc").showing("ok a\ntool: ok bb\ntool: ok ccc"),
		"a global claim divides the batch":                   batch(3, "1 2 3 4", "fetch a", "fetch b", "put", "fetch c"),
		"a read conflicts with any write":                    batch(2, "1 2", "fetch a", "edit b"),
		"separate paths go together":                         batch(1, "1 2 3", "edit src/a", "edit src/ab", "edit lib"),
		"a shared path does not":                             batch(2, "1 2", "edit a,b", "edit c,/x/../b"),
		"nor does a directory and what is in it":             batch(3, "1 2 3", "edit src", "edit src/a", "edit ."),
		"no paths mean any":                                  batch(2, "1 2", "edit a", "edit"),
		"concurrency is bounded": batch(3, "1 2 3 4 5", "fetch a", "fetch b", "fetch c", "fetch d", "fetch e").
			with(func(s *stage) { s.limit(flow.Limits{ToolConcurrency: 2}) }),
		"a failure stops nothing":   batch(0, "1 2 3 5", "read a", "fail", "panic", "absent", "read b").showing("ok a", "it broke", "oh no", "absent", "ok b"),
		"a misspelt name is mended": batch(0, "1", "Read a").showing("ok a"),
	})
}

func TestReuse(t *testing.T) {
	play(t, map[string]scenario{
		"a duplicate, however spelt":   batch(0, "1", `read {"n":"a","m":1}`, `read { "m":1, "n":"\u0061" }`).showing("ok a\n[reused"),
		"a duplicate effect":           batch(1, "1 2", "put a", "read b", "put a"),
		"not across a write":           batch(1, "1 2 3", "read a", "put b", "read a"),
		"nor an effect across another": batch(3, "1 2 3", "put a", "put b", "put a"),
		"unless the two do not meet":   batch(1, "1 2", "edit a", "edit b", "edit a"),
		"long numbers are told apart":  batch(0, "1 2", `read {"id":9007199254740992}`, `read {"id":9007199254740993}`),
		"a later turn polls afresh":    {script: steps(calls("read"), calls("read"), say("Yes")), answer: "Yes", ran: "1 2"},
		"a tool marked reuse, until a write": {
			script: steps(calls("cached"), calls("cached"), calls("put"), calls("cached"), say("Yes")), answer: "Yes", ran: "1 3 4",
		},
	})
}

func TestLargeResultsArePaged(t *testing.T) {
	word := strings.Repeat("é", 40)
	page := func(offset int) fake.Step {
		return calls(fmt.Sprintf(`read_result {"ref":"blob81000","offset":%d}`, offset))
	}
	play(t, map[string]scenario{"an excerpt, and then all of it": {
		script: steps(calls("dump "+word), page(0), page(65407), say("Yes")), answer: "Yes", ran: "1",
		then: func(t *testing.T, s *stage, _ *flow.Outcome) {
			messages := s.state.Messages()
			check.Contains(t, messages[2].Content.String(), "read_result ref blob81000")
			check.Equal(t, "the excerpt is small", len(messages[2].Content.String()) <= excerptBytes, true)
			first, _, _ := strings.Cut(messages[4].Content.String(), "\n[the result goes on: read again with offset 65407]")
			check.Equal(t, "the pages add up", first+messages[6].Content.String() == strings.Repeat(word+" ", 1000), true)
			check.Equal(t, "tools offered before and after", len(s.script().requests[1].Tools), len(s.script().requests[0].Tools)+1)
		},
	}})
}

func TestApprovals(t *testing.T) {
	deciding := func(decisions map[int]bool) func(*stage) { return func(s *stage) { s.decisions = decisions } }
	const hour = 60 * 60
	play(t, map[string]scenario{
		"one is allowed and one denied, and the waits are no work": batch(3*hour, "1 2 4", "read", "refund a", "refund b", "read c").
			with(deciding(map[int]bool{2: true, 3: false})).showing("ok a", "denied, and did not run: as I said"),
		"a duplicate shares the approval": batch(hour, "1", "refund a", "refund a").with(deciding(map[int]bool{1: true})),
		"expiry denies":                   batch(7*24*hour, "", "refund a").showing("denied, and did not run: expired"),
		"an approval is good for one call": {
			given: deciding(map[int]bool{1: true, 2: false}), script: steps(calls("refund a"), calls("refund a"), say("Yes")), answer: "Yes", ran: "1",
		},
	})
}

func delegating(s *stage) {
	s.run.Agent.Subagents, s.run.Agent.Fallbacks, s.run.Agent.Budget.Tokens = []string{"helper"}, onP("b"), 10_000
	s.run.Delegates = &flow.Delegates{Agents: map[string]flow.AgentDef{"helper": {Model: onP("m")[0]}}}
}

func task(agent, text string) string {
	return fmt.Sprintf(`subagent {"agent":%q,"task":%q}`, agent, text)
}

func TestSubagents(t *testing.T) {
	play(t, map[string]scenario{
		"they share the budget, and their usage is rolled up": {
			given: delegating, script: steps(using(1000, calls(task("helper", "a"), "read", task("helper", "b"))), using(50, say("Yes"))), answer: "Yes", ran: "2",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				check.Contains(t, s.sent(1), "tool: did a\ntool: ok\ntool: did b")
				check.Equal(t, "tokens", outcome.TotalTokens, 1250)
				check.Equal(t, "waits", s.waits, []flow.WaitKind{flow.WaitSubagent})
				child := s.children[outcome.ToolTimeline[0].ChildRunID]
				check.Equal(t, "what a child gets", []any{child.Agent.Budget.Tokens, child.Agent.Fallbacks, child.Depth()}, []any{3000, onP("b"), 1})
			},
		},
		"an agent that is not listed": batch(0, "", task("main", "a")).with(delegating).showing("the subagents are: helper"),
		"the deepest level": batch(0, "", task("helper", "a")).showing("recursion_limit", "4 deep").
			with(func(s *stage) { delegating(s); s.run.Parent = &flow.Parent{Depth: flow.MaxDepth} }),
	})
}

func TestTheCallersTools(t *testing.T) {
	declaring := func(s *stage) { s.run.Request.Tools = []runtimes.Tool{{Name: "mine"}} }
	after := func(input flow.Input) func(*stage) {
		return func(s *stage) {
			declaring(s)
			model := s.script()
			next := model.steps
			model.steps = steps(calls("mine a", "read", "mine b"))
			s.attempt(s.t.Context())
			model.steps, model.requests, s.effects = next, nil, nil
			s.follow(input)
		}
	}
	result := func(id, text string) flow.InputMessage {
		return flow.InputMessage{Role: runtimes.RoleTool, ToolCallID: id, Content: runtimes.Text(text)}
	}
	answer := scenario{script: steps(say("Yes")), answer: "Yes"}
	play(t, map[string]scenario{
		"a call ends the run, after the agent's own": {
			given: declaring, script: steps(calls("mine a", "read")), ran: "1",
			then: func(t *testing.T, _ *stage, outcome *flow.Outcome) {
				check.Equal(t, "the calls", outcome.ToolCalls, []runtimes.ToolCall{{ID: "call_1_1", Name: "mine", Args: `{"n":"a"}`}})
			},
		},
		"the next run brings the results": answer.with(after(flow.Input{result("call_1_3", "B"), result("call_1_1", "A")})).showing("tool: A\ntool: B\n"),
		"or does not":                     answer.with(after(flow.Input{result("other", "C")})).showing("the caller gave none", "user: The result of the tool call other:\nC"),
	})
}

func TestGuardrails(t *testing.T) {
	guarding := func(action flow.GuardAction, on ...flow.Surface) func(*stage) {
		return func(s *stage) {
			s.run.Agent.Guardrails = []flow.Guardrail{{Name: "code", Pattern: `top ?secret`, Action: action, On: on}}
		}
	}
	unseen := func(t *testing.T, s *stage, _ *flow.Outcome) {
		stored, err := json.Marshal(s.state.Messages())
		check.OK(t, err)
		lacks(t, string(stored)+s.streamed+strings.Join(s.fold(), ""), "secret")
		check.Contains(t, strings.Join(s.fold(), " "), "safety_block")
	}
	thinking := say("It is top secret, top")
	thinking.Result.Message.Reasoning, thinking.Result.Message.Opaque = "top secret ", "signed secret"
	play(t, map[string]scenario{
		"masked output streams": {
			given: guarding(flow.GuardMask), script: steps(thinking), answer: "It is [REDACTED], top",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				unseen(t, s, outcome)
				check.Equal(t, "what was streamed", s.streamed, "[REDACTED] It is [REDACTED], top")
			},
		},
		"a continuation cannot split a match": {
			given: guarding(flow.GuardMask), script: steps(cutOff("It is top sec"), say("top secret")), answer: "It is [REDACTED]", then: unseen,
		},
		"blocked output": {given: guarding(flow.GuardBlock), script: steps(thinking), reason: flow.ReasonOutputBlocked, then: unseen},
		"blocked input":  {given: func(s *stage) { s.run.Blocked = "code" }, reason: flow.ReasonInputBlocked, then: unseen},
		"a rewrite serialises the batch": batch(3, "1 2 3", "fetch a", "fetch top secret", "fetch b").
			with(guarding(flow.GuardMask, flow.SurfaceToolArgs)).showing("ok [REDACTED]"),
		"a blocked call spares the others": {
			given: guarding(flow.GuardBlock, flow.SurfaceToolArgs), script: steps(calls("read top secret", "read"), say("Yes")), answer: "Yes", ran: "2", then: unseen,
		},
		"a masked result":  batch(0, "1", "read top secret").with(guarding(flow.GuardMask, flow.SurfaceToolResult)).showing("tool: ok [REDACTED]"),
		"a blocked result": batch(0, "1", "read top secret").with(guarding(flow.GuardBlock, flow.SurfaceToolResult)).showing("a guardrail blocked its result"),
	})
}

func TestPerRunOptions(t *testing.T) {
	play(t, map[string]scenario{"they shape each prompt, and stay out of the conversation": {
		given: func(s *stage) {
			s.run.Agent.Prompt, s.run.Request.System, s.run.Request.TransientContext = "Be good.", "Be brief.", "It is Monday."
			s.run.Request.InteractionManifest = &flow.InteractionManifest{Paradigm: "CLI", Constraints: flow.Constraints{MaxOutputChars: 280}}
			s.run.Request.Envelope = &flow.Envelope{ResponseLanguage: "French"}
			s.run.Flow.PreferredModel = &runtimes.ModelRef{Provider: "absent", Model: "x"}
		},
		script: steps(calls("read"), say("Oui")), answer: "Oui", ran: "1",
		then: func(t *testing.T, s *stage, _ *flow.Outcome) {
			for i := range 2 {
				check.Contains(t, s.sent(i), "system: Be good.\n\nBe brief.", "code_highlight", "280 characters", "Language to answer in: French")
				check.Equal(t, "the context comes last, and once", strings.Index(s.sent(i), "It is Monday.\n"), len(s.sent(i))-len("It is Monday.\n"))
			}
			lacks(t, s.sent(0), "Working directory")
			lacks(t, fmt.Sprint(s.state.Messages()), "Monday")
		},
	}})
}
