package model_test

import (
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

func llama(t *testing.T, addr, api string) runtimes.Provider {
	t.Helper()
	provider, err := profile.New("llamacpp", profile.Config{API: api, BaseURL: "http://" + addr + "/v1"}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

func asking(text string, limit int) *runtimes.Request {
	return &runtimes.Request{Model: modelName, MaxOutputTokens: limit, Messages: []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text(text)}}}
}

func TestEachAPIStreamsWithinTheLimit(t *testing.T) {
	addr := startServer(t, "--ignore-eos")
	for _, api := range []string{profile.APIOpenAIChat, profile.APIOpenAIResponses, profile.APIAnthropic} {
		t.Run(api, func(t *testing.T) {
			provider := llama(t, addr, api)
			var deltas []string
			result, err := provider.Runtime.Stream(t.Context(), asking(question, 7), func(d runtimes.Delta) { deltas = append(deltas, d.Text) })
			if err != nil {
				t.Fatal(err)
			}
			if len(deltas) < 2 || strings.Join(deltas, "") != result.Message.Content.String() || result.Stop != runtimes.StopLength || result.Usage.Output != 7 {
				t.Errorf("got %+v from %q, want a reply that the limit of 7 cut short", result, deltas)
			}
			if window := provider.Facts(modelName).ContextWindow; window != contextSize {
				t.Errorf("the window is %d, want %d", window, contextSize)
			}
			_, err = runtimes.Invoke(t.Context(), provider.Runtime, asking(strings.Repeat("word ", 2*contextSize), 7))
			if err == nil || runtimes.AsFailure(err).Cause != runtimes.CauseOverflow {
				t.Errorf("got %v, want an overflow", err)
			}
		})
	}
}

func TestASchemaShapesTheReply(t *testing.T) {
	req := asking(question, 64)
	req.OutputSchema = []byte(`{"type":"object","properties":{"city":{"enum":["Paris","Rome"]}},"required":["city"],"additionalProperties":false}`)
	result, err := runtimes.Invoke(t.Context(), llama(t, startServer(t), profile.APIOpenAIChat).Runtime, req)
	if err != nil || result.Stop != runtimes.StopEnd || !strings.Contains(result.Message.Content.String(), `"city"`) {
		t.Errorf("got %+v, %v", result, err)
	}
}
