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
	// field is one that asks for it, and off is set if one says no. A request can do both, and then
	// no one knows which the server heeds.
	field string
	off   bool
	// signals counts the fields that do either.
	signals int
	levels  []Level
	budget  int
}

// presentation fields say only how thoughts are to be shown or kept, if there are any.
var presentation = []string{
	"reasoning_format", "separate_reasoning", "stream_reasoning", "clear_thinking", "strip_thinking_response",
	"include_thoughts", "exclude", "summary", "generate_summary", "display",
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
	if strings.HasPrefix(f.name, "disable_") || strings.HasPrefix(f.name, "no_") {
		word = strconv.FormatBool(word != "true")
	}
	t.signals++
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
	t.field = f.name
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
