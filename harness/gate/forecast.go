package gate

import (
	"cmp"
	"sync"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// maxReply is the most that a model is taken to write when nothing limits it.
	maxReply = 128 << 10
	// likelyReply stands for the length of a model's replies until one has been seen.
	likelyReply = 1024
)

// habits are what this worker's recent calls have shown of each model.
type habits struct {
	mu      sync.Mutex
	byModel map[runtimes.ModelRef]habit
}

// A habit holds the largest of recent values, which fades as smaller ones follow.
type habit struct {
	// overhead is how many more tokens a prompt was billed than was guessed. A program adds its own instructions.
	overhead, reply int
}

func (h *habits) of(model runtimes.ModelRef) habit {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byModel[model]
}

func (h *habits) learn(model runtimes.ModelRef, guess int, usage runtimes.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byModel == nil {
		h.byModel = map[runtimes.ModelRef]habit{}
	}
	old := h.byModel[model]
	h.byModel[model] = habit{overhead: max(old.overhead-old.overhead/8, usage.Prompt()-guess), reply: max(old.reply-old.reply/8, usage.Output)}
}

func (d *dispatch) longestReply() int {
	return cmp.Or(d.call.MaxOutputTokens, min(cmp.Or(d.facts.ContextWindow, maxReply), maxReply))
}

// expected returns what the call is likely to use.
func (d *dispatch) expected() runtimes.Usage {
	habit := d.gate.habits.of(d.Model)
	return runtimes.Usage{Input: d.PromptTokens + habit.overhead, Output: min(cmp.Or(habit.reply, likelyReply), d.longestReply())}
}

// atMost returns what to reserve for the call. No token is shorter than a byte, which leaves room as
// well for a prompt that is written to a cache at a higher price.
func (d *dispatch) atMost() flow.Budget {
	habit := d.gate.habits.of(d.Model)
	usage := runtimes.Usage{Input: d.PromptTokens*BytesPerToken + habit.overhead, Output: max(d.longestReply(), habit.reply)}
	return d.spend(usage, flow.UsageEstimated).Charge()
}

// ifLost returns what the call is charged if its worker dies. The provider has read the prompt, and
// may have finished the reply, which a tenant's budget must allow for: one worker can take
// hundreds of calls with it.
func (d *dispatch) ifLost() flow.Spend {
	if !d.shared {
		return d.estimate(0)
	}
	return d.spend(d.expected(), flow.UsageEstimated)
}
