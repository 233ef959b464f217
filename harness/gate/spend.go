package gate

import (
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// Rough figures, for calls whose provider reports no usage.
const bytesPerToken, tokensPerImage = 4, 1000

// estimate guesses the spend of a call that has read its prompt and written so many bytes.
func (d *dispatch) estimate(outputBytes int) flow.Spend {
	tokens := func(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }
	return d.spend(runtimes.Usage{Input: tokens(d.promptBytes), Output: tokens(outputBytes)}, flow.UsageEstimated)
}

func promptSize(req *runtimes.Request) (bytes int) {
	for i := range req.Messages {
		bytes += size(&req.Messages[i])
	}
	for _, tool := range req.Tools {
		bytes += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	return bytes
}

func size(m *runtimes.Message) int {
	bytes := m.Content.Images() * tokensPerImage * bytesPerToken
	for i := range m.Content {
		bytes += len(m.Content[i].Text)
	}
	for _, call := range m.ToolCalls {
		bytes += len(call.Name) + len(call.Args)
	}
	return bytes
}

func (d *dispatch) spend(usage runtimes.Usage, source flow.UsageSource) flow.Spend {
	spend := flow.Spend{Usage: usage, UsageSource: source, Cost: flow.Cost{Status: flow.CostUnknown}}
	if d.facts.Price == nil {
		return spend
	}
	usd, complete := d.facts.Price.Cost(usage)
	if spend.Cost = (flow.Cost{USD: usd, Status: flow.CostPartial}); complete {
		spend.Cost.Status = flow.CostComplete
	}
	return spend
}
