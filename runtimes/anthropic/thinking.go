package anthropic

import (
	"cmp"
	"slices"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/effort"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// DefaultMaxTokens is the room for an answer when a request sets no limit, since the API requires
// one. The thinking level's budget is added to it, up to the model's cap.
const DefaultMaxTokens = 16384

type thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitzero"`
}

// setThinking also sets the output limit, which has to hold the thinking. It refuses a level that
// cannot be had, since another in its place could break what the caller has promised.
func (s *settings) setThinking(req *httpapi.Draft, g generation) error {
	level, most := req.ThinkLevel, outputCap(req.Model)
	budget, known := effort.Budget(level)
	s.MaxTokens = cmp.Or(req.MaxOutputTokens, min(DefaultMaxTokens+budget, most))
	switch {
	case level == "":
	case level == "off":
		s.Thinking.Type = "disabled"
	case !known:
		return runtimes.Failf(runtimes.InvalidRequest, "%.64q is not a thinking level", level)
	case g >= adaptive && (level == "minimal" || level == "ultra"):
		return runtimes.Failf(runtimes.InvalidRequest, "%q has no thinking level %s; use one from low to max", req.Model, level)
	case g >= adaptive:
		s.Thinking.Type, s.Output.Effort = "adaptive", level
	case budget >= most && req.MaxOutputTokens == 0:
		return runtimes.Failf(runtimes.InvalidRequest,
			"the thinking level %s takes %d tokens, and %q writes at most %d; lower the level", level, budget, req.Model, most)
	case budget >= s.MaxTokens:
		return runtimes.Failf(runtimes.InvalidRequest,
			"the thinking level %s takes %d tokens, which leaves none of the output limit of %d; lower the level or raise the limit", level, budget, s.MaxTokens)
	case g == budgeted && req.ToolChoice.Forced():
		return runtimes.Failf(runtimes.InvalidRequest, "%q cannot think when a tool call is forced; turn one of the two off", req.Model)
	case beganWithoutThinking(req):
		req.Warnf("thinking is left out until the next user turn: this one began without the model's own")
	default:
		s.Thinking = thinking{Type: "enabled", Budget: budget}
	}
	return nil
}

// beganWithoutThinking reports whether a tool loop is under way whose first message has no thinking
// of this model's. The API refuses to start thinking on a budget in the middle of such a turn.
func beganWithoutThinking(req *httpapi.Draft) (without bool) {
	inLoop := false
	for _, m := range slices.Backward(req.Messages) {
		switch {
		case len(m.ToolCalls) > 0:
			inLoop, without = true, m.Origin != req.Origin // only a message with reasoning has an origin
		case m.Role == runtimes.RoleAssistant, m.Role == runtimes.RoleUser && inLoop:
			return without
		}
	}
	return without
}

func (s *settings) setSampling(req *httpapi.Draft, g generation) {
	asked := req.Sampling
	s.Temperature, s.TopP, s.StopSequences = asked.Temperature, asked.TopP, asked.Stop
	if asked.Seed != nil {
		req.Warnf("the seed was not sent: the API takes none")
	}
	thinks := s.Thinking.Type != "" && s.Thinking.Type != "disabled"
	switch {
	case g == notClaude, s.Temperature == nil && s.TopP == nil:
	case g == unsampled:
		s.Temperature, s.TopP = nil, nil
		req.Warnf("temperature and top_p were not sent: the model takes neither")
	case thinks:
		s.Temperature, s.TopP = nil, nil
		req.Warnf("temperature and top_p were not sent: they cannot be set with thinking")
	case s.Temperature != nil && s.TopP != nil:
		s.TopP = nil
		req.Warnf("top_p was not sent: it cannot be set with a temperature")
	}
}
