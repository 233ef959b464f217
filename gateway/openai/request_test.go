package openai

import (
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestTranslate(t *testing.T) {
	const hi = `"messages": [{"role": "user", "content": "Hi"}], `
	user := func(part string) string { return `"messages": [{"role": "user", "content": [` + part + `]}]` }
	// Each want is part of the run's request, of its warnings or of the error.
	for fields, want := range map[string]string{
		hi + `"stop": "x", "max_completion_tokens": 5`: `"max_output_tokens":5`,
		hi + `"stop": "x"`:                                       `"stop":["x"]`,
		hi + `"reasoning_effort": "none"`:                        `"think_level":"off"`,
		hi + `"user": "ada"`:                                     `"metadata":{"user":"ada"}`,
		hi + `"session": "s"`:                                    `"session":"s"`,
		hi + `"response_format": {"type": "json_object"}`:        `"output_schema":{"type":"object"}`,
		hi + `"n": 1, "logprobs": null, "presence_penalty": 0.0`: `} []`,
		hi + `"parallel_tool_calls": false`:                      `[parallel_tool_calls is not supported`,
		hi + `"n": 2`:                                            `unsupported_parameter: n`,
		hi + `"tools": [{"type": "custom"}]`:                     `unsupported_parameter: tools[0]`,
		hi + `"model_contrat": {}`:                               `invalid_request: unknown field "model_contrat"`,
		hi + `"budget": {"dollars": 1}`:                          `unknown field "budget.dollars"`,
		hi + `"temperature": "hot"`:                              `temperature must be a number`,
		`"messages": []`:                                         `at least one message`,
		user(`{"type": "input_audio"}`):                          `"input_audio" is not supported`,
		user(`{"type": "image_url", "image_url": {"url": "https://a.test/"}}`): `must be a data: URL`,

		user(`{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}`): `"media_type":"image/png","data":"AAAA"`,
		`"messages": [{"role": "system", "content": ""}, {"role": "developer", "content": "Be brief."},
			{"role": "assistant", "content": null, "annotations": [], "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]}]`: `[{"role":"system","content":"Be brief."},{"role":"assistant","tool_calls":[{"id":"1","name":"f","args":"{}"}]}]`,
	} {
		check.Contains(t, translate(`{"model": "agent/main", `+fields+`}`), want)
	}
}

func translate(body string) string {
	var request Request
	if err := codec.JSON.UnmarshalStrict([]byte(body), &request); err != nil {
		return err.Error()
	}
	run, err := request.Translate()
	if err != nil {
		return err.Error()
	}
	data, err := codec.JSON.Marshal(run.Request)
	return fmt.Sprintln(string(data), run.Warnings, err)
}
