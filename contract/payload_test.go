package contract

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/internal/check"
)

// judge checks a body as a gate would, having asked for model m with a limit of 8192.
func judge(t *testing.T, api API, body string, pin Level) Code {
	t.Helper()
	c, err := Snapshot(Policy{
		AllowedModels: []Model{{"p", "m"}, {"p", "other"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"},
		MaxOutputTokens: 100_000, Thinking: pin != "", ThinkingLevel: pin,
	})
	check.OK(t, err)
	sent, err := ReadPayload(api, []byte(body), Route{Model: Model{"p", "m"}, Provider: "p", MaxOutputTokens: 8192})
	if err == nil {
		err = c.Assert(sent)
	}
	if violation, ok := errors.AsType[*Violation](err); ok {
		return violation.Code
	}
	check.OK(t, err)
	return ""
}

func TestModelAndLimitInAPayload(t *testing.T) {
	for body, want := range map[string]Code{
		`{"model":"m","max_tokens":512}`:                                           "",
		` { "max_completion_tokens" : 8192 , "mod\u0065l" : "\u006d" } `:           "",
		`{"messages":[{"content":"\\\"}],\"n\":2\\"}],"model":"m","max_tokens":1}`: "",
		`null`:                            InvalidRequest,
		`[]`:                              InvalidRequest,
		`"m"`:                             InvalidRequest,
		`{"max_tokens":1}`:                InvalidRequest,
		`{"model":null,"max_tokens":1}`:   InvalidRequest,
		`{"model":"m","max_tokens":1} {}`: InvalidRequest,
		`{"model":"m","max_tokens":1,"model":"x"}`:               InvalidRequest,
		`{"model":"m","max_tokens":1,"MODEL":"x"}`:               InvalidRequest,
		`{"model":"m","max_tokens":1,"max_tokenſ":9}`:            InvalidRequest,
		`{"model":"other","max_tokens":1}`:                       ModelNotAllowed,
		`{"model":"m"}`:                                          InvalidRequestLimit,
		`{"model":"m","max_tokens":null}`:                        InvalidRequestLimit,
		`{"model":"m","max_tokens":0}`:                           InvalidRequestLimit,
		`{"model":"m","max_tokens":-1}`:                          InvalidRequestLimit,
		`{"model":"m","max_tokens":0.5}`:                         InvalidRequestLimit,
		`{"model":"m","max_tokens":"512"}`:                       InvalidRequestLimit,
		`{"model":"m","max_output_tokens":512}`:                  InvalidRequestLimit,
		`{"model":"m","max_tokens":1,"max_completion_tokens":1}`: InvalidRequestLimit,
		`{"model":"m","max_tokens":8193}`:                        OutputLimitExceeded,
	} {
		check.Equal(t, body, judge(t, ChatCompletions, body, ""), want)
	}
	check.Equal(t, "an unknown format", judge(t, "gopher", `{"model":"m","max_tokens":1}`, ""), InvalidRequest)
}

func TestOtherFieldsCannotGetRoundIt(t *testing.T) {
	for fields, want := range map[string]Code{
		`"top_k":40,"n":1,"user":"x","provider":{"order":["a"]}`:                          "",
		`"metadata":{"model":"x","reason":"y"},"response_format":{"properties":{"n":{}}}`: "",
		`"reasoning_effort":"none","chat_template_kwargs":{"enable_thinking":false}`:      "",
		`"thinking":{"type":"disabled"},"reasoning_format":"deepseek","best_of":null`:     "",
		`"disable_reasoning":true,"thinking":{"type":"disabled","clear_thinking":true}`:   "",
		`"disable_reasoning":false`:      ThinkingNotAllowed,
		`"include_reasoning":true`:       ThinkingNotAllowed,
		`"reasoning":{"exclude":true}`:   ThinkingNotAllowed,
		`"n":2`:                          OutputLimitExceeded,
		`"N":"2"`:                        OutputLimitExceeded,
		`"best_of":8`:                    OutputLimitExceeded,
		`"n_predict":-1`:                 InvalidRequestLimit,
		`"MAX_COMPLETION_TOKENS":9999`:   InvalidRequestLimit,
		`"options":{"num_predict":9999}`: InvalidRequestLimit,
		`"models":["x"]`:                 ModelNotAllowed,
		`"extra_body":{"model":"x"}`:     ModelNotAllowed,
		`"reasoning_effort":"low"`:       ThinkingNotAllowed,
		`"think":true`:                   ThinkingNotAllowed,
		`"reasoning":{}`:                 ThinkingNotAllowed,
		`"reasoning":{"max_tokens":100}`: ThinkingNotAllowed,
		`"chat_template_kwargs":{"enable_thinking":true}`:                    ThinkingNotAllowed,
		`"extra_body":{"google":{"thinking_config":{"thinking_budget":-1}}}`: ThinkingNotAllowed,
	} {
		check.Equal(t, fields, judge(t, ChatCompletions, `{"model":"m","max_tokens":512,`+fields+`}`, ""), want)
	}
}

func TestAPinnedLevelInEachFormat(t *testing.T) {
	for api, cases := range map[API]map[string]Code{
		ChatCompletions: {
			`"max_tokens":512,"reasoning_effort":"low"`:                               "",
			`"max_tokens":512,"reasoning_effort":"high"`:                              ThinkingLevelMismatch,
			`"max_tokens":512`:                                                        ThinkingLevelMismatch,
			`"max_tokens":512,"enable_thinking":true`:                                 ThinkingLevelMismatch,
			`"max_tokens":512,"reasoning_effort":"low","enable_thinking":false`:       ThinkingLevelMismatch,
			`"max_tokens":512,"reasoning_effort":"low","reasoning":{"effort":"high"}`: ThinkingLevelMismatch,
		},
		Responses: {
			`"max_output_tokens":512,"reasoning":{"effort":"low","summary":"auto"},"include":["reasoning.encrypted_content"]`: "",
			`"max_output_tokens":512,"reasoning":{"effort":"none"}`:                                                           ThinkingLevelMismatch,
			`"max_tokens":512,"reasoning":{"effort":"low"}`:                                                                   InvalidRequestLimit,
		},
		AnthropicMessages: {
			`"max_tokens":4096,"thinking":{"type":"enabled","budget_tokens":2048}`:              "",
			`"max_tokens":4096,"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}`: "",
			`"max_tokens":4096,"thinking":{"type":"enabled","budget_tokens":3000}`:              ThinkingLevelMismatch,
			`"max_tokens":2048,"thinking":{"type":"enabled","budget_tokens":2048}`:              OutputLimitExceeded,
			`"max_tokens":10240,"thinking":{"type":"enabled","budget_tokens":2048}`:             OutputLimitExceeded,
		},
	} {
		for fields, want := range cases {
			check.Equal(t, fields, judge(t, api, `{"model":"m",`+fields+`}`, LevelLow), want)
		}
	}
}

func TestAHashFollowsWhatIsAllowed(t *testing.T) {
	hash := func(p Policy) string {
		c, err := Snapshot(p)
		check.OK(t, err)
		return c.Hash()
	}
	p := Policy{AllowedModels: []Model{{"p", "a"}, {"p", "b"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: 1}
	check.Equal(t, "the hash, which ledgers keep", hash(p), "3d2dcdaec61daf1122cfce140038c832")
	reordered, other := p, p
	reordered.AllowedModels, other.Thinking = []Model{{"p", "b"}, {"p", "a"}, {"p", "b"}}, true
	check.Equal(t, "the hash in another order", hash(reordered), hash(p))
	check.Equal(t, "another policy has the same hash", hash(other) == hash(p), false)
}

// Whatever the library takes for an object, the quick splitter must see the same fields in, or refuse.
func FuzzSplitObject(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":1}`, ` {"a" : [1,{"b":"]}"}] , "c\"\\":"\\\\"} `, `{"a":[],"b":[]}`, `{"a":[[]] , "b":[1]}`, `{"a":["],"]}`, `{"a":1,}`, `{"a`, `{"\`, `{:}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, ok := splitObject(data)
		var members map[string]jsontext.Value
		if json.Unmarshal(data, &members) != nil || members == nil {
			return
		}
		want, got := map[string]string{}, map[string]string{}
		for name, value := range members {
			want[strings.ToLower(strings.ToUpper(name))] = string(value)
		}
		check.Equal(t, "it splits", ok, len(want) == len(members) && len(want) <= maxFields)
		for _, f := range fields {
			got[f.name] = string(f.value)
		}
		if ok {
			check.Equal(t, "the fields", got, want)
		}
	})
}
