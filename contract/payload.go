package contract

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An API is a format of request that [ReadPayload] knows.
type API string

// The formats.
const (
	ChatCompletions   API = "openai-chat"
	Responses         API = "openai-responses"
	AnthropicMessages API = "anthropic"
)

// limitFields are the names under which each API reads the output limit. Each counts thinking tokens too.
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
// It does not validate the conversation, which it only skips.
func ReadPayload(api API, body []byte, asked Route) (Route, error) {
	limits, known := limitFields[api]
	if !known {
		return Route{}, violationf(InvalidRequest, "a request in the format %.64q cannot be checked", api)
	}
	fields, ok := splitObject(body)
	if !ok {
		return Route{}, violationf(InvalidRequest, "the request is not a JSON object with distinct fields")
	}
	fields, err := takeModel(fields, asked.Model.ID)
	if err != nil {
		return Route{}, err
	}
	sent := asked
	if fields, sent.MaxOutputTokens, err = takeLimit(fields, limits, asked.MaxOutputTokens); err != nil {
		return Route{}, err
	}
	var thought thinking
	if err := inspect(fields, &thought, "", 0); err != nil {
		return Route{}, err
	}
	if thought.budget >= sent.MaxOutputTokens {
		return Route{}, violationf(OutputLimitExceeded, "a thinking budget of %d does not fit in the output limit of %d", thought.budget, sent.MaxOutputTokens)
	}
	sent.Thinking, sent.ThinkingLevel = thought.on, thought.level()
	return sent, nil
}

// take removes the fields that have one of the names, spelled exactly so.
func take(fields []field, names ...string) (rest, taken []field) {
	for _, f := range fields {
		if f.exact && slices.Contains(names, f.name) {
			taken = append(taken, f)
		} else {
			rest = append(rest, f)
		}
	}
	return rest, taken
}

func takeModel(fields []field, asked string) (rest []field, err error) {
	rest, models := take(fields, "model")
	var model string
	if len(models) == 0 || json.Unmarshal(models[0].value, &model) != nil || model == "" {
		return nil, violationf(InvalidRequest, "the request names no model")
	}
	if model != asked {
		return nil, violationf(ModelNotAllowed, "the request names the model %.256q, not %q as was checked", model, asked)
	}
	return rest, nil
}

func takeLimit(fields []field, names []string, asked int) (rest []field, limit int, err error) {
	rest, limits := take(fields, names...)
	if len(limits) != 1 {
		return nil, 0, violationf(InvalidRequestLimit, "the request must have exactly one of %s", strings.Join(names, " and "))
	}
	limit, err = strconv.Atoi(string(limits[0].value))
	switch {
	case err != nil || !validLimit(limit):
		return nil, 0, violationf(InvalidRequestLimit, "the request's %s %s", limits[0].name, mustBeLimit)
	case asked > 0 && limit > asked:
		return nil, 0, violationf(OutputLimitExceeded, "the request's %s is %d, not %d as was checked", limits[0].name, limit, asked)
	}
	return rest, limit, nil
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
			if err := inspect(inner, thought, f.name, depth+1); err != nil {
				return err
			}
			thought.noteObject(f.name, inner)
		case isAboutThinking(parent), isAboutThinking(f.name), parent == "output_config" && f.name == "effort":
			thought.note(f)
		case slices.Contains(otherRoutes, f.name):
			return violationf(ModelNotAllowed, "the request's %q could send it to another model", f.name)
		case slices.Contains(otherLimits, f.name):
			return violationf(InvalidRequestLimit, "the request's %q is a second output limit", f.name)
		case slices.Contains(replyCounts, f.name) && !isOne(f.value):
			return violationf(OutputLimitExceeded, "the request's %q asks for more than one reply", f.name)
		}
	}
	return nil
}

func isOne(value jsontext.Value) bool { return string(value) == "1" }
