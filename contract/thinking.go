package contract

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// thinking is what a request's fields say about reasoning. Servers have dozens of names for it, so
// any field that speaks of it counts as asking for it, unless its value plainly says no.
type thinking struct {
	// A request can say both, and then no one knows which the server heeds.
	on, off bool
	levels  []Level
	budget  int
}

// presentation fields say only how thoughts are to be shown, if there are any.
var presentation = []string{
	"reasoning_format", "include_reasoning", "separate_reasoning", "stream_reasoning", "include_thoughts",
	"exclude", "summary", "generate_summary", "display",
}

func isAboutThinking(name string) bool {
	return strings.Contains(name, "think") || strings.Contains(name, "reason")
}

func (t *thinking) note(f field) {
	if slices.Contains(presentation, f.name) {
		return
	}
	word := string(f.value)
	if f.value.Kind() == '"' && json.Unmarshal(f.value, &word) != nil {
		word = ""
	}
	switch word {
	case "false", "0", "none", "off", "disabled":
		t.off = true
		return
	case "true", "enabled", "adaptive":
	default:
		level := Level(word)
		if budget, err := strconv.Atoi(word); err == nil {
			level, t.budget = levelOfBudget(budget), max(t.budget, budget)
		}
		t.levels = append(t.levels, level)
	}
	t.on = true
}

// noteObject takes a bare `"reasoning": {}` as asking for the provider's default.
func (t *thinking) noteObject(name string, inner []field) {
	t.on = t.on || isAboutThinking(name) && len(inner) == 0
}

func levelOfBudget(budget int) Level {
	for _, level := range thinkingLevels {
		if level.Budget() == budget {
			return level
		}
	}
	return ""
}

// level returns the one level that the fields agree on. If they name none, an unknown one or several,
// it is empty, which passes no pin.
func (t *thinking) level() Level {
	if levels := slices.Compact(t.levels); !t.off && len(levels) == 1 && levels[0].Valid() {
		return levels[0]
	}
	return ""
}
