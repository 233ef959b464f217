package model_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
	"github.com/flowfleet/flowfleet/runtimes"
)

func startFleet(t *testing.T, serverFlags ...string) *rig.Fleet {
	t.Helper()
	return rig.StartFleet(t, config(startServer(t, serverFlags...), modelName))
}

func TestDeltasAddUpToTheAnswer(t *testing.T) {
	// The grammar dictates the answer, in characters that take the model several tokens each.
	const answer = "Grüße aus 東京 🦙"
	fleet := startFleet(t, "--grammar", fmt.Sprintf("root ::= %q", answer))

	outcome, events := fleet.Run(flow.Request{Input: flow.Prompt(question)})
	if outcome.Status != flow.StatusCompleted || outcome.FinalText != answer {
		t.Errorf("the outcome is %+v, want completed with %q", outcome, answer)
	}
	if got := rig.Streamed(t, events); got != answer {
		t.Errorf("streamed %q, want %q", got, answer)
	}
	if n := len(rig.Only(events, flow.EventDelta)); n < 2 {
		t.Errorf("the answer came in %d deltas, want several", n)
	}
}

func TestUsageIsReported(t *testing.T) {
	outcome, events := startFleet(t).Run(flow.Request{Input: flow.Prompt(question)})
	wantReply(t, outcome)

	usage := outcome.TokenBreakdown
	if usage.Input == 0 || usage.Output == 0 || outcome.TotalTokens != promptTokens(usage)+usage.Output {
		t.Errorf("%d tokens, made of %+v", outcome.TotalTokens, usage)
	}
	if ends := rig.Only(events, flow.EventProviderRequestEnd); len(ends) != 1 || ends[0].Usage == nil || *ends[0].Usage != usage {
		t.Errorf("the calls ended with %+v, want one that used %+v", ends, usage)
	}
	if outcome.ServingModel != modelName || outcome.ModelSource != "provider-reported" {
		t.Errorf("served by %q (%s), want %q as the server reported", outcome.ServingModel, outcome.ModelSource, modelName)
	}
}

func TestContractBoundsTheReply(t *testing.T) {
	const limit = 7
	policy := rig.WriteFile(t, "policy.json", fmt.Sprintf(`{
		"allowedModels": [{"provider": "llama", "id": %q}], "allowedProviders": ["llama"],
		"allowedAuthOrigins": ["llama"], "thinking": false, "maxOutputTokens": %d}`, modelName, limit))
	// The model may not end its reply and the agent has no limit, so only the contract can stop it.
	fleet := rig.StartFleet(t, config(startServer(t, "--ignore-eos"), modelName), "--model-contract", policy)

	outcome, events := fleet.Run(flow.Request{AgentID: "unbounded", Input: flow.Prompt(question)})
	reason := outcome.TerminateReason
	if outcome.Status != flow.StatusStopped || reason.Kind != flow.ReasonPartialResult || reason.Reason != string(flow.ReasonMaxOutputTokens) {
		t.Errorf("the run is %s (%+v), want stopped by its output limit", outcome.Status, reason)
	}
	const wantCalls = 4 // a reply that is cut off is continued three times
	calls := len(rig.Only(events, flow.EventProviderRequestEnd))
	if got := outcome.TokenBreakdown.Output; calls != wantCalls || got != wantCalls*limit {
		t.Errorf("the model wrote %d tokens in %d calls, want %d in each of %d", got, calls, limit, wantCalls)
	}
}

func TestSessionSendsItsConversation(t *testing.T) {
	fleet := startFleet(t)
	ask := func(session string) runtimes.Usage {
		outcome, _ := fleet.Run(flow.Request{Session: session, Input: flow.Prompt(question)})
		wantReply(t, outcome)
		return outcome.TokenBreakdown
	}
	first, second, stranger := ask("a"), ask("a"), ask("b")

	if promptTokens(second) <= promptTokens(first)+first.Output {
		t.Errorf("the second prompt (%+v) is too short to hold the first run (%+v)", second, first)
	}
	if second.CacheRead < promptTokens(first) {
		t.Errorf("the server had cached %d tokens of the second prompt, want all %d of the first", second.CacheRead, promptTokens(first))
	}
	if promptTokens(stranger) != promptTokens(first) {
		t.Errorf("another session's prompt has %d tokens, want %d", promptTokens(stranger), promptTokens(first))
	}
}

func TestOfferedToolsAreAccepted(t *testing.T) {
	// The model's own template leaves tools out of the prompt, which would hide whether they arrived.
	fleet := startFleet(t, "--chat-template-file", rig.Path(t, "interop/model/testdata/tools.jinja"))
	firstPrompt := func(agent string) int {
		outcome, events := fleet.Run(flow.Request{AgentID: agent, Input: flow.Prompt(question), MaxIterations: new(1)})
		ends := rig.Only(events, flow.EventProviderRequestEnd)
		if outcome.Error != nil || len(ends) == 0 || ends[0].Usage == nil {
			t.Fatalf("the agent %s got no reply: %v", agent, outcome.Error)
		}
		return promptTokens(*ends[0].Usage)
	}
	if with, without := firstPrompt("scribe"), firstPrompt("main"); with <= without {
		t.Errorf("the prompt has %d tokens with tools and %d without", with, without)
	}
}

func TestContextOverflowFailsClearly(t *testing.T) {
	outcome, events := startFleet(t).Run(flow.Request{Input: flow.Prompt(strings.Repeat("word ", 2*contextSize))})
	if outcome.Status != flow.StatusFailed || outcome.Error.Retryable || !strings.Contains(outcome.Error.Message, "context window") {
		t.Errorf("the run is %s with %v, want a lasting failure that names the context window", outcome.Status, outcome.Error)
	}
	if n := len(rig.Only(events, flow.EventProviderRequest)); n != 1 {
		t.Errorf("the model was called %d times, want once", n)
	}
}

// wantReply accepts any text, even if the model rambled up to its limit.
func wantReply(t *testing.T, outcome flow.Outcome) {
	t.Helper()
	ended := outcome.Status == flow.StatusCompleted || outcome.TerminateReason.Kind == flow.ReasonMaxOutputTokens
	if !ended || outcome.FinalText == "" {
		t.Fatalf("the run is %s with %q (%v), want a reply", outcome.Status, outcome.FinalText, outcome.Error)
	}
}

func promptTokens(usage runtimes.Usage) int {
	return usage.Input + usage.CacheRead + usage.CacheCreation
}
