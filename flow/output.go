package flow

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// UnfencedJSON returns the JSON that an answer is, or that stands in its code fence. It may not be valid.
func UnfencedJSON(answer string) jsontext.Value {
	if whole := jsontext.Value(strings.TrimSpace(answer)); whole.IsValid() {
		return whole
	}
	_, fenced, _ := strings.Cut(answer, "```")
	end := strings.LastIndex(fenced, "```")
	if end < 0 {
		return jsontext.Value(answer)
	}
	return jsontext.Value(strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(fenced[:end], "json"), "JSON")))
}
