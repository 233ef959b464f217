package openaichat

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
)

func withDialect(d Dialect) func(Config) (*Runtime, error) {
	return func(cfg Config) (*Runtime, error) { return NewWithDialect(cfg, d) }
}

func TestToolChoice(t *testing.T) {
	const f = `{"type":"function","function":{"name":"f","parameters":{"type":"object","properties":{}}}}`
	named, callsF := runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "f"}, piece(0, "a", "f", "{}")+calledStop
	none := runtimes.ToolChoice{Mode: runtimes.ChooseNone}
	request := func(choice runtimes.ToolChoice) *runtimes.Request {
		req := hello()
		req.Tools, req.ToolChoice = []runtimes.Tool{{Name: "f"}, {Name: "g"}}, choice
		return req
	}
	byMode, ignored := apitest.Of(withDialect(Dialect{ToolChoice: ChoiceByMode})), apitest.Of(withDialect(Dialect{ToolChoice: ChoiceIgnored}))
	api.Send(t, request(named), callsF).Want(t, `{"tool_choice":{"type":"function","function":{"name":"f"}}}`)
	api.Send(t, request(none), stopped).Want(t, `{"tool_choice":"none"}`)
	byMode.Send(t, request(named), callsF).Want(t, `{"tool_choice":"required","tools":[`+f+`]}`)
	ignored.Send(t, request(named), callsF).Want(t, `{"tools":[`+f+`]}`, "cannot force")
	ignored.Send(t, request(none), stopped).Want(t, `{"tools":null,"tool_choice":null}`)

	for reply, choice := range map[string]runtimes.ToolChoice{say("a") + stopped: named, piece(0, "a", "g", "{}") + calledStop: named, callsF: none} {
		_, err := api.Call(t, request(choice), strings.NewReader(reply))
		wantFailure(t, err, runtimes.RuntimeFailure, retry, "ignores the tool choice")
	}
}

func TestOutputSchema(t *testing.T) {
	const closed = `{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`
	req, reply := hello(), say(`{\"a\":\"\"}`)+stopped
	for schema, strict := range map[string]string{
		closed: "true",
		strings.Replace(closed, `["a"]`, `[]`, 1):                            "false",
		strings.Replace(closed, `"string"`, `["string","object"]`, 1):        "false",
		strings.Replace(closed, `"string"`, `"string","not":{"const":1}`, 1): "false",
		`{"anyOf":[` + closed + `]}`:                                         "false",
	} {
		req.OutputSchema = jsontext.Value(schema)
		api.Send(t, req, reply).Want(t, `{"response_format":{"type":"json_schema","json_schema":{"name":"output","schema":`+schema+`,"strict":`+strict+`}}}`)
	}
	sent := apitest.Of(withDialect(Dialect{NoSchema: true})).Send(t, req, reply)
	sent.Want(t, `{"response_format":{"type":"json_object"}}`, "in the prompt")
	if !strings.Contains(string(sent.Fields["messages"]), "additionalProperties") {
		t.Errorf("the schema is not in %s", sent.Fields["messages"])
	}

	_, err := api.Call(t, req, strings.NewReader(say("{")+finish("stop")+used(`"completion_tokens":3`)+done))
	if f := wantFailure(t, err, runtimes.RuntimeFailure, retry, "does not fit the output schema"); f.Usage.Output != 3 {
		t.Errorf("the failure has the usage %+v", f.Usage)
	}
}

func TestSettingsByDialect(t *testing.T) {
	req := hello()
	req.Sampling.Seed = new(int64(1))
	all := apitest.Of(withDialect(Dialect{LimitField: MaxCompletionTokens, NoSeed: true, CachePrefix: "m"}))
	all.Send(t, req, stopped).Want(t, `{"max_completion_tokens":100,"max_tokens":null,"seed":null,"cache_control":{"type":"ephemeral"}}`, "seed")

	for style, want := range map[ThinkingStyle][2]string{
		ThinkByEffort:   {`{"reasoning_effort":"none"}`, `{"reasoning_effort":"low"}`},
		ThinkByObject:   {`{"reasoning":{"effort":"none"}}`, `{"reasoning":{"effort":"low"},"reasoning_effort":null}`},
		ThinkBySwitch:   {`{"thinking":{"type":"disabled"},"reasoning_effort":null}`, `{"thinking":{"type":"enabled"},"reasoning_effort":"low"}`},
		ThinkByTemplate: {`{"chat_template_kwargs":{"enable_thinking":false}}`, `{"chat_template_kwargs":{"enable_thinking":true,"reasoning_effort":"low"}}`},
	} {
		for i, level := range []string{"off", "low"} {
			req.ThinkLevel = level
			apitest.Of(withDialect(Dialect{Thinking: style})).Send(t, req, stopped).Want(t, want[i])
		}
	}
}

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	detail := func(fields string) string { return deltaEvent(`"reasoning_details":[{` + fields + `}]`) }
	result, err := api.Read(t, deltaEvent(`"reasoning":"hm"`)+
		detail(`"type":"reasoning.text","text":"h","format":"f"`)+detail(`"type":"reasoning.text","text":"m"`)+
		detail(`"type":"reasoning.text","signature":"s"`)+detail(`"type":"reasoning.encrypted","data":"d","id":"a"`)+
		deltaEvent(`"tool_calls":[{"id":"a","function":{"name":"f"},"extra_content":{"sig":1}}]`)+calledStop)
	if err != nil {
		t.Fatal(err)
	}
	const details = `[{"type":"reasoning.text","format":"f","index":0,"text":"hm","signature":"s"},{"type":"reasoning.encrypted","id":"a","index":0,"data":"d"}]`
	for field, want := range map[ReasoningField]map[string]string{
		NoReasoning:      {},
		Reasoning:        {"m1": `,"reasoning":"hm"`},
		ReasoningContent: {"m1": `,"reasoning_content":"hm"`, "m2": `,"reasoning_content":""`},
		ReasoningDetails: {"m1": `,"reasoning_details":` + details},
	} {
		for model, signature := range map[string]string{"m1": `{"sig":1}`, "m2": `{"sig":0}`} {
			req := &runtimes.Request{Model: model, Messages: []runtimes.Message{result.Message}}
			apitest.Of(withDialect(Dialect{ReasoningField: field, StandInSignature: jsontext.Value(`{"sig":0}`)})).Send(t, req, stopped).Want(t,
				`{"messages":[{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":`+
					signature+`}]`+want[model]+`}]}`)
		}
	}
}

func TestTheDefaultLimitFieldGoesByTheModel(t *testing.T) {
	req := hello()
	for model, field := range map[string]LimitField{
		"gpt-5": MaxCompletionTokens, "openai/gpt-5.1-mini": MaxCompletionTokens, "o3-mini": MaxCompletionTokens,
		"gpt-4o": MaxTokens, "gpt-oss-20b": MaxTokens, "olmo2": MaxTokens,
	} {
		req.Model = model
		api.Send(t, req, stopped).Want(t, `{"`+string(field)+`":100}`)
	}
}
