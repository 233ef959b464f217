package conformance

import (
	"context"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// probeLimit is the least that OpenAI's Responses API accepts.
const probeLimit = 16

// Check makes one small call to a model, and checks the result and what rt declares.
func Check(ctx context.Context, rt runtimes.Runtime, model string) Report {
	var r Report
	can := rt.Capabilities()
	r.checkBatchDeclaration(rt)
	r.add("structured-tools-fidelity",
		can.StructuredTools == runtimes.Native || can.StructuredTools == runtimes.Prompted || can.StructuredTools == runtimes.Unavailable && !can.FreeToolChoice,
		"must be native or prompted, or unavailable without free tool choice, and is %s", can.StructuredTools)
	r.add("output-token-limit-fidelity", can.OutputLimit <= runtimes.Native,
		"must be native, approximated or unavailable, and is %s", can.OutputLimit)

	var streamed strings.Builder
	result, err := rt.Stream(ctx, &runtimes.Request{
		Model:           model,
		Messages:        []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text("Reply with the word ok.")}},
		MaxOutputTokens: probeLimit,
	}, func(d runtimes.Delta) {
		if d.Kind == runtimes.DeltaAnswer {
			streamed.WriteString(d.Text)
		}
	})
	switch {
	case err != nil:
		r.add("invoke", false, "the call failed with %s", codeOf(err))
	case result == nil:
		r.add("invoke", false, "the call gave neither a result nor an error")
	default:
		r.add("identity", result.Model != "", "the result must name a model")
		r.add("model-source", result.ModelSource == runtimes.ModelReported || result.ModelSource == runtimes.ModelConfigured,
			"the result must say whether the provider reported the model")
		r.add("shape", wellFormed(result), "the result must be the assistant's, with a stop reason that fits its tool calls and no negative figure")
		r.add("streaming", !can.Streaming || streamed.String() == result.Message.Content.String(), "the deltas must add up to the reply")
		r.add("output-token-limit", can.OutputLimit != runtimes.Native || result.Usage.Output <= probeLimit,
			"the limit was %d tokens, and the reply has %d", probeLimit, result.Usage.Output)
	}
	return r
}

func wellFormed(result *runtimes.Result) bool {
	stops := []runtimes.StopReason{runtimes.StopEnd, runtimes.StopLength, runtimes.StopRefusal}
	if len(result.Message.ToolCalls) > 0 {
		stops = []runtimes.StopReason{runtimes.StopToolCalls}
	}
	u := result.Usage
	return result.Message.Role == runtimes.RoleAssistant && slices.Contains(stops, result.Stop) &&
		min(u.Input, u.Output, u.CacheRead, u.CacheCreation, u.Reasoning) >= 0 &&
		result.Latency >= 0 && (result.CostUSD == nil || *result.CostUSD >= 0)
}

func (r *Report) checkBatchDeclaration(rt runtimes.Runtime) {
	_, batches := rt.(runtimes.Batcher)
	size := rt.Capabilities().MaxBatchSize
	r.add("physical-batch-declaration", batches && size > 0 || !batches && size == 0,
		"a Batcher, and nothing else, must declare a positive batch size; the size is %d", size)
}
