package gateway_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestWorkerDiesInAStream(t *testing.T) {
	f := startFleet(t)
	chunks := f.client.Chat.Completions.NewStreaming(t.Context(), ask("agent/main", "break off"))
	check.Equal(t, "a first chunk", chunks.Next(), true)
	f.Worker.Kill()
	f.StartWorker()
	check.Equal(t, "a second chunk", chunks.Next(), false)
	check.Contains(t, fmt.Sprint(chunks.Err()), "answer_retracted")
}

func TestContractDenial(t *testing.T) {
	f := startFleet(t)
	policy := `{"maxOutputTokens": 64, "thinking": false, "allowedModels": [{"provider": "local", "id": "another"}], "allowedProviders": ["local"], "allowedAuthOrigins": ["local"]}`
	deny := option.WithJSONSet("model_contract", rig.Decode[map[string]any](t, policy))
	chunks := f.client.Chat.Completions.NewStreaming(t.Context(), ask("local:m", "hi"), deny)
	check.Equal(t, "a chunk", chunks.Next(), false)
	failure := apiError(t, chunks.Err())
	check.Equal(t, failure.Message, []any{failure.StatusCode, failure.Code}, []any{403, "contract_violation"})
}

func TestLargeBodies(t *testing.T) {
	f := startFleet(t)
	send := func(mebibytes int) error {
		url := "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", mebibytes<<20)))
		params := ask("local:m", "")
		params.Messages[0] = openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: url}),
		})
		_, err := f.client.Chat.Completions.New(t.Context(), params)
		return err
	}
	check.OK(t, send(32))
	check.Equal(t, "code", apiError(t, send(37)).Code, "too_large")
}

func TestTokenIsRotated(t *testing.T) {
	f := startFleet(t)
	const next = "the-token-that-follows"
	check.OK(t, os.WriteFile(f.tokenFile, []byte(next), 0o600))
	f.Coordinator.Signal(syscall.SIGHUP)
	f.Coordinator.Await("take the new token", func() bool {
		_, err := f.client.Models.List(t.Context(), option.WithAPIKey(next))
		return err == nil
	})
	_, err := f.client.Models.List(t.Context())
	check.Equal(t, "code", apiError(t, err).Code, "invalid_api_key")
}
