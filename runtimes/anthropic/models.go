package anthropic

import (
	"math"
	"regexp"
	"strings"
)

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

// outputCaps go from the narrowest match to the widest. Later models allow more than is ever asked
// of them by default.
var outputCaps = []struct {
	model  *regexp.Regexp
	tokens int
}{
	{regexp.MustCompile(`claude-3-(haiku|sonnet|opus)`), 4096},
	{regexp.MustCompile(`claude-3[-.]5`), 8192},
	{regexp.MustCompile(`claude-opus-4([-.][01])?(\D\d{8}|$|[^-.\d]|-\D)`), 32000},
	{budgetedModel, 64000},
}

// outputCap returns the highest output limit that a model takes, as far as is known.
func outputCap(model string) int {
	for _, c := range outputCaps {
		if c.model.MatchString(model) {
			return c.tokens
		}
	}
	return math.MaxInt
}
