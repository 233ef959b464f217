package anthropic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// DefaultMaxTokens is the room for an answer when a request sets no limit, since the API requires
// one. The thinking level's budget is added to it.
const DefaultMaxTokens = 16384

// A generation is a group of models that take the same settings.
type generation uint8

const (
	notClaude generation = iota
	budgeted             // up to 4.5: thinking is a number of tokens
	adaptive             // 4.6: thinking is an effort
	unsampled            // later ones refuse sampling settings as well
)

// The old models are the ones listed, so that a new one is taken to be like the newest.
var (
	budgetedModel = regexp.MustCompile(`claude-(3|[a-z]+-4([-.][0-5])?(\D\d{8}|$|[^-.\d]|-\D))`)
	adaptiveModel = regexp.MustCompile(`claude-[a-z]+-4[-.]6`)
)

func generationOf(model string) generation {
	switch {
	case !strings.Contains(model, "claude-"):
		return notClaude
	case budgetedModel.MatchString(model):
		return budgeted
	case adaptiveModel.MatchString(model):
		return adaptive
	}
	return unsampled
}

type thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitzero"`
}

// levels each stand for twice the tokens of the one before, from 1024.
var levels = []string{"minimal", "low", "medium", "high", "xhigh", "max", "ultra"}

// setThinking also sets the output limit, which has to hold the thinking. It refuses a level that
// cannot be had, since another in its place could break what the caller has promised.
func (s *settings) setThinking(req *httpapi.Draft, g generation) error {
	level, budget := req.ThinkLevel, 0
	if i := slices.Index(levels, level); i >= 0 {
		budget = 1024 << i
	}
	s.MaxTokens = cmp.Or(req.MaxOutputTokens, DefaultMaxTokens+budget)
	switch {
	case level == "":
	case level == "off":
		s.Thinking.Type = "disabled"
	case budget == 0:
		return runtimes.Failf(runtimes.InvalidRequest, "%.64q is not a thinking level", level)
	case g >= adaptive && (level == "minimal" || level == "ultra"):
		return runtimes.Failf(runtimes.InvalidRequest, "%q has no thinking level %s; use one from low to max", req.Model, level)
	case g >= adaptive:
		s.Thinking.Type, s.Output.Effort = "adaptive", level
	case budget >= s.MaxTokens:
		return runtimes.Failf(runtimes.InvalidRequest,
			"the thinking level %s takes %d tokens, which leaves none of the output limit of %d; lower the level or raise the limit", level, budget, s.MaxTokens)
	case g == budgeted && req.ToolChoice.Forced():
		return runtimes.Failf(runtimes.InvalidRequest, "%q cannot think when a tool call is forced; turn one of the two off", req.Model)
	default:
		s.Thinking = thinking{Type: "enabled", Budget: budget}
	}
	return nil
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
