package contract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// An API is a format of request that [ReadPayload] knows.
type API string

// The formats.
const (
	ChatCompletions   API = "openai-chat"
	Responses         API = "openai-responses"
	AnthropicMessages API = "anthropic"
)

// limitFields are the names under which each API reads the output limit. By its definition, each
// counts thinking tokens too.
var limitFields = map[API][]string{
	ChatCompletions:   {"max_tokens", "max_completion_tokens"},
	Responses:         {"max_output_tokens"},
	AnthropicMessages: {"max_tokens"},
}

// Compatible servers add fields of their own, and several of them override the standard ones.
var (
	otherLimits = []string{
		"max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "max_new_tokens",
		"max_tokens_to_sample", "max_gen_len", "max_length", "n_predict", "num_predict",
	}
	otherRoutes = []string{
		"model", "models", "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "preset",
		"api_base", "base_url", "custom_llm_provider",
	}
	replyCounts = []string{"n", "best_of", "n_cmpl", "candidate_count", "candidatecount", "num_return_sequences"}
	// content holds the user's words and schemas, in which a name means nothing to the server.
	content = []string{
		"messages", "input", "system", "instructions", "tools", "functions", "tool_choice", "metadata", "prediction",
		"response_format", "text", "format", "json_schema", "guided_json", "structured_outputs", "logit_bias",
	}
)

// ReadPayload returns the route that the body of a request really takes, to be checked by
// [Contract.Assert]. Its error is a [*Violation] unless the body names the model that was asked for,
// sets exactly one output limit, no larger than was asked, and asks for one reply.
//
// Even then the route is as much as could be read. The conversation is skipped, and not validated.
func ReadPayload(api API, body []byte, asked Route) (sent Route, err error) {
	sent = asked
	limits, known := limitFields[api]
	if !known {
		return sent, violationf(InvalidRequest, "a request in the format %.64q cannot be checked", api)
	}
	fields, ok := splitObject(body)
	if !ok {
		return sent, violationf(InvalidRequest, "the request is not a JSON object with distinct fields")
	}
	fields, models := take(fields, "model")
	fields, limited := take(fields, limits...)
	var thought thinking
	err = cmp.Or(readModel(models, &sent), readLimit(limited, limits, &sent), inspect(fields, &thought, "", 0))
	sent.Thinking, sent.ThinkingLevel, sent.thinkingField = thought.field != "", thought.level(), thought.field
	if err == nil && thought.budget >= sent.MaxOutputTokens {
		err = violationf(OutputLimitExceeded, "a thinking budget of %d does not fit in the output limit of %d", thought.budget, sent.MaxOutputTokens)
	}
	return sent, err
}

// take removes the fields that have one of the names, spelled exactly so.
func take(fields []field, names ...string) (rest, taken []field) {
	rest = fields[:0]
	for _, f := range fields {
		if f.exact && slices.Contains(names, f.name) {
			taken = append(taken, f)
		} else {
			rest = append(rest, f)
		}
	}
	return rest, taken
}

// readModel replaces the route's model with the one in the request.
func readModel(models []field, route *Route) error {
	var model string
	if len(models) == 0 || json.Unmarshal(models[0].value, &model) != nil || model == "" {
		return violationf(InvalidRequest, "the request names no model")
	}
	asked := route.Model.ID
	if route.Model.ID = model; model != asked {
		return violationf(ModelNotAllowed, "the request names the model %.256q, not %q as was checked", model, asked)
	}
	return nil
}

// readLimit replaces the route's limit with the one in the request, or with zero if that has no clear one.
func readLimit(limits []field, names []string, route *Route) error {
	asked := route.MaxOutputTokens
	if route.MaxOutputTokens = 0; len(limits) != 1 {
		return violationf(InvalidRequestLimit, "the request must have exactly one of %s", strings.Join(names, " and "))
	}
	limit, err := strconv.Atoi(string(limits[0].value))
	if err != nil || !validLimit(limit) {
		return violationf(InvalidRequestLimit, "the request's %s %s", limits[0].name, mustBeLimit)
	}
	if route.MaxOutputTokens = limit; asked > 0 && limit > asked {
		return violationf(OutputLimitExceeded, "the request's %s is %d, not %d as was checked", limits[0].name, limit, asked)
	}
	return nil
}

// maxSettingsDepth is deeper than any server nests its settings.
const maxSettingsDepth = 8

// inspect looks through the remaining settings, nested ones too, for any that would undo the checks.
func inspect(fields []field, thought *thinking, parent string, depth int) error {
	for _, f := range fields {
		switch {
		case slices.Contains(content, f.name), f.value.Kind() == 'n':
		case f.value.Kind() == '{' && !slices.Contains(otherRoutes, f.name):
			inner, ok := splitObject(f.value)
			if !ok || depth == maxSettingsDepth {
				return violationf(InvalidRequest, "the request's %.64q cannot be checked", f.name)
			}
			signals := thought.signals
			if err := inspect(inner, thought, f.name, depth+1); err != nil {
				return err
			}
			if isAboutThinking(f.name) && thought.signals == signals { // it asks for the provider's default
				thought.field = f.name
			}
		case isAboutThinking(parent), isAboutThinking(f.name), parent == "output_config" && f.name == "effort":
			thought.note(f)
		case slices.Contains(otherRoutes, f.name):
			return violationf(ModelNotAllowed, "the request's %q could send it to another model", f.name)
		case slices.Contains(otherLimits, f.name):
			return violationf(InvalidRequestLimit, "the request's %q is a second output limit", f.name)
		case slices.Contains(replyCounts, f.name) && string(f.value) != "1":
			return violationf(OutputLimitExceeded, "the request's %q asks for more than one reply", f.name)
		}
	}
	return nil
}
