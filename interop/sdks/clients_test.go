package sdks_test

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

// A reading is what a client made of a stream.
type reading struct {
	Model, Text string
	Calls       []runtimes.ToolCall
	Usage       runtimes.Usage
}

// An sdk reads a body of ours into its own types. It returns them written out again, and a function
// that makes the streamed call with them.
type sdk func(tb testing.TB, url string, body []byte) (rewritten []byte, call func() reading)

var sdks = map[string]sdk{
	profile.APIOpenAIChat:      chatSDK,
	profile.APIOpenAIResponses: responsesSDK,
	profile.APIAnthropic:       anthropicSDK,
}

func roundTrip[T any](tb testing.TB, body []byte) (params T, rewritten []byte) {
	must(tb, json.Unmarshal(body, &params))
	rewritten, err := json.Marshal(params)
	must(tb, err)
	return params, rewritten
}

func chatSDK(tb testing.TB, url string, body []byte) ([]byte, func() reading) {
	params, rewritten := roundTrip[openai.ChatCompletionNewParams](tb, body)
	client := openai.NewChatCompletionService(option.WithBaseURL(url + "/v1"))
	return rewritten, func() reading {
		stream := client.NewStreaming(tb.Context(), params)
		var all openai.ChatCompletionAccumulator
		for stream.Next() {
			all.AddChunk(stream.Current())
		}
		must(tb, stream.Err())
		must(tb, stream.Close())
		m, u := all.Choices[0].Message, all.Usage
		r := reading{Model: all.Model, Text: m.Content, Usage: usage(u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.CompletionTokens)}
		for _, c := range m.ToolCalls {
			r.Calls = append(r.Calls, runtimes.ToolCall{ID: c.ID, Name: c.Function.Name, Args: c.Function.Arguments})
		}
		return r
	}
}

func responsesSDK(tb testing.TB, url string, body []byte) ([]byte, func() reading) {
	params, rewritten := roundTrip[responses.ResponseNewParams](tb, body)
	client := responses.NewResponseService(option.WithBaseURL(url + "/v1"))
	return rewritten, func() reading {
		stream := client.NewStreaming(tb.Context(), params)
		var last responses.Response
		for stream.Next() {
			if e := stream.Current(); e.Type == "response.completed" {
				last = e.Response
			}
		}
		must(tb, stream.Err())
		must(tb, stream.Close())
		u := last.Usage
		r := reading{Model: last.Model, Text: last.OutputText(), Usage: usage(u.InputTokens, u.InputTokensDetails.CachedTokens, u.OutputTokens)}
		for _, item := range last.Output {
			if item.Type == "function_call" {
				c := item.AsFunctionCall()
				r.Calls = append(r.Calls, runtimes.ToolCall{ID: c.CallID, Name: c.Name, Args: c.Arguments})
			}
		}
		return r
	}
}

func anthropicSDK(tb testing.TB, url string, body []byte) ([]byte, func() reading) {
	params, rewritten := roundTrip[anthropic.MessageNewParams](tb, body)
	client := anthropic.NewMessageService(anthropicoption.WithBaseURL(url))
	return rewritten, func() reading {
		stream := client.NewStreaming(tb.Context(), params)
		var m anthropic.Message
		for stream.Next() {
			must(tb, m.Accumulate(stream.Current()))
		}
		must(tb, stream.Err())
		must(tb, stream.Close())
		u := m.Usage
		r := reading{Model: m.Model, Usage: usage(u.InputTokens+u.CacheReadInputTokens, u.CacheReadInputTokens, u.OutputTokens)}
		for _, b := range m.Content {
			if r.Text += b.Text; b.Type == "tool_use" {
				r.Calls = append(r.Calls, runtimes.ToolCall{ID: b.ID, Name: b.Name, Args: string(b.Input)})
			}
		}
		return r
	}
}

func usage(prompt, cached, output int64) runtimes.Usage {
	return runtimes.Usage{Input: int(prompt - cached), CacheRead: int(cached), Output: int(output)}
}
