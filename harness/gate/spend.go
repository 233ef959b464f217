package gate

import (
	"cmp"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// BytesPerToken is a rough figure, for want of the model's own tokenizer.
const BytesPerToken = 4

const tokensPerImage, tokensPerMessage = 1000, 4

// Tokens estimates the size of messages.
func Tokens(messages ...runtimes.Message) int {
	bytes := 0
	for i := range messages {
		bytes += size(&messages[i])
	}
	return tokens(bytes) + tokensPerMessage*len(messages)
}

// PromptTokens estimates the size of a request.
func PromptTokens(req *runtimes.Request) int {
	bytes := 0
	for _, tool := range req.Tools {
		bytes += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	return tokens(bytes) + Tokens(req.Messages...)
}

func tokens(bytes int) int { return (bytes + BytesPerToken - 1) / BytesPerToken }

// estimate guesses the spend of a call that has read its prompt and written so many bytes.
func (d *dispatch) estimate(outputBytes int) flow.Spend {
	return d.spend(runtimes.Usage{Input: d.PromptTokens, Output: tokens(outputBytes)}, flow.UsageEstimated)
}

func size(m *runtimes.Message) int {
	bytes := m.Content.Images() * tokensPerImage * BytesPerToken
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
	} else {
		price := *d.facts.Price
		price.CacheRead, price.CacheCreation = cmp.Or(price.CacheRead, price.Input), cmp.Or(price.CacheCreation, price.Input)
		charged, _ := price.Cost(usage)
		spend.Surcharge = charged - usd
	}
	return spend
}
