package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func onP(names ...string) (models []runtimes.ModelRef) {
	for _, name := range names {
		models = append(models, runtimes.ModelRef{Provider: "p", Model: name})
	}
	return models
}

func allowingAll(names ...string) []contract.Policy {
	policy := allowing(names[0], 100)
	for _, name := range names[1:] {
		policy.AllowedModels = append(policy.AllowedModels, contract.Model{Provider: "p", ID: name})
	}
	return []contract.Policy{policy}
}

// ledger returns each attempt as its purpose, model and outcome.
func (s *stage) ledger() (lines []string) {
	s.fold()
	for _, e := range s.state.Ledger() {
		lines = append(lines, strings.Join([]string{string(e.Purpose), e.Model, string(e.Outcome)}, " "))
	}
	return lines
}

func TestFallbacks(t *testing.T) {
	badKey := fake.Fail(&runtimes.Failure{Code: runtimes.AuthenticationFailed})
	for name, c := range map[string]struct {
		allowed []string
		script  []fake.Step
		ledger  []string
		code    flow.Code
	}{
		"a forbidden one is passed over": {
			[]string{"m", "c"}, []fake.Step{down, down, fake.Call("read", "{}"), fake.Say("Yes")},
			[]string{"main m error", "retry m error", "fallback b denied", "fallback c completed", "main m completed"}, "",
		},
		"with none allowed, the failure is the cause": {
			[]string{"m"}, []fake.Step{badKey},
			[]string{"main m error", "fallback b denied", "fallback c denied"}, "authentication_failed",
		},
		"a forbidden one costs the model no tries": {
			[]string{"m"}, []fake.Step{down, down, fake.Say("Yes")},
			[]string{"main m error", "retry m error", "fallback b denied", "fallback c denied", "retry m completed"}, "",
		},
		"a denial of the model itself is final": {
			[]string{"b", "c"}, nil, []string{"main m denied"}, flow.CodeContractViolation,
		},
		"a missing model is no fault of the request": {
			[]string{"m", "b"}, []fake.Step{fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseNoSuchModel}), fake.Say("Yes")},
			[]string{"main m error", "fallback b completed"}, "",
		},
		"a bad request goes no further": {
			[]string{"m", "b"}, []fake.Step{fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow})},
			[]string{"main m error"}, flow.CodeInputTooLarge,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStage(t, fake.New(c.script...))
				s.policies, s.run.Agent.Fallbacks = allowingAll(c.allowed...), onP("b", "m", "c")
				check.Equal(t, "the error", errorCode(s.attempt(t.Context())), c.code)
				check.Equal(t, "the ledger", s.ledger(), c.ledger)
			})
		})
	}
}

func TestAToolsImageIsANoticeToAModelThatCannotSee(t *testing.T) {
	model := fake.New(fake.Call("look", "{}"), fake.Fail(&runtimes.Failure{Code: runtimes.AuthenticationFailed}), fake.Say("Yes"))
	s := newStage(t, model)
	s.provider.Models = map[string]runtimes.ModelFacts{"sighted": {Vision: true}}
	s.run.Agent.Fallbacks, s.run.Agent.VisionModel = onP("sighted"), &onP("eyes")[0]
	s.attempt(t.Context())
	check.Equal(t, "the ledger", s.ledger(), []string{"main m completed", "main m error", "fallback sighted completed"})

	stored, blind, sighted := s.state.Messages()[2], model.Requests()[1].Messages[2], model.Requests()[2].Messages[2]
	check.Equal(t, "what is stored", stored.Content, append(runtimes.Text("a chart"), runtimes.Image("image/png", []byte("chart"))))
	check.Equal(t, "what a model that can see gets", sighted, stored)
	check.Contains(t, blind.Content.String(), "a chart", "not been inspected")
	check.Equal(t, "the result keeps its id and loses its image", blind.ToolCallID == stored.ToolCallID && blind.Content.Images() == 0, true)
	for i, want := range []int{0, 1, 0} {
		check.Equal(t, "omitted images", s.state.Ledger()[i].OmittedToolImages, want)
	}
}

func TestAUsersImageIsNeverDropped(t *testing.T) {
	badKey := fake.Fail(&runtimes.Failure{Code: runtimes.AuthenticationFailed})
	for name, c := range map[string]struct {
		arrange func(*stage)
		script  []fake.Step
		ledger  []string
		code    flow.Code
	}{
		"the model sees": {
			func(s *stage) { s.provider.Models["m"] = runtimes.ModelFacts{Vision: true} },
			[]fake.Step{fake.Say("Yes")}, []string{"main m completed"}, "",
		},
		"the vision route, and then only fallbacks that see": {
			func(*stage) {}, []fake.Step{badKey, fake.Say("Yes")}, []string{"vision eyes error", "fallback sighted completed"}, "",
		},
		"a forbidden vision route": {
			func(s *stage) { s.policies = allowingAll("m", "sighted") }, nil, []string{"vision eyes denied"}, flow.CodeContractViolation,
		},
		"no vision route": {func(s *stage) { s.run.Agent.VisionModel = nil }, nil, nil, flow.CodeNoVisionModel},
	} {
		t.Run(name, func(t *testing.T) {
			model := fake.New(c.script...)
			s := newStage(t, model)
			s.provider.Models = map[string]runtimes.ModelFacts{"sighted": {Vision: true}}
			s.run.Agent.Fallbacks, s.run.Agent.VisionModel = onP("blind", "sighted"), &onP("eyes")[0]
			s.run.Request.Input[0].Content = runtimes.Content{runtimes.Image("image/png", []byte("photo"))}
			c.arrange(s)
			check.Equal(t, "the error", errorCode(s.attempt(t.Context())), c.code)
			check.Equal(t, "the ledger", s.ledger(), c.ledger)
			for _, req := range model.Requests() {
				check.Equal(t, "what was sent", req.Messages[0].Content, s.run.Request.Input[0].Content)
			}
		})
	}
}

func TestABreakerTurnsRunsToTheirFallbacksAndProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary := fake.New(down, down, down, down, fake.Say("Back"), fake.Say("Still back"))
		shared := gate.New(map[string]runtimes.Provider{"p": {Runtime: primary}, "q": {Runtime: fake.New(slices.Repeat(steps(say("Spare")), 5)...)}}, nil)
		for i, c := range []struct {
			after  time.Duration
			tries  int
			answer string
		}{{0, 2, "Spare"}, {0, 3, "Spare"}, {0, 3, "Spare"}, {15 * time.Second, 4, "Spare"}, {15 * time.Second, 4, "Spare"}, {15 * time.Second, 5, "Back"}, {0, 6, "Still back"}} {
			time.Sleep(c.after)
			s := newStage(t, nil)
			s.gate, s.run.Agent.Fallbacks = shared, []runtimes.ModelRef{{Provider: "q", Model: "m"}}
			check.Equal(t, fmt.Sprint("the answer of run ", i), s.attempt(t.Context()).FinalText, c.answer)
			check.Equal(t, "tries at the first provider", len(primary.Requests()), c.tries)
		}
	})
}

func TestAPreferredModelComesBeforeTheAgentsOwn(t *testing.T) {
	s := newStage(t, fake.New(fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseNoSuchModel}), say("Yes")))
	s.run.Flow.PreferredModel = &onP("best")[0]
	s.attempt(t.Context())
	check.Equal(t, "the ledger", s.ledger(), []string{"main best error", "fallback m completed"})
}
