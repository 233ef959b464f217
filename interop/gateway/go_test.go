package gateway_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/openai/openai-go/v3"

	"github.com/flowfleet/flowfleet/internal/check"
)

func ask(model, prompt string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)}}
}

func apiError(t *testing.T, err error) *openai.Error {
	t.Helper()
	failure, typed := errors.AsType[*openai.Error](err)
	check.Equal(t, fmt.Sprint(err, " is typed"), typed, true)
	return failure
}

func TestOpenAIGo(t *testing.T) {
	f, ctx := startFleet(t), t.Context()
	client := f.client
	stream := func(params openai.ChatCompletionNewParams) (openai.ChatCompletion, error) {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		var whole openai.ChatCompletionAccumulator
		chunks := client.Chat.Completions.NewStreaming(ctx, params)
		for chunks.Next() {
			check.Equal(t, "the chunk fits", whole.AddChunk(chunks.Current()), true)
			if whole.Choices[0].Message.Content == "Draft 1" {
				f.see()
			}
		}
		return whole.ChatCompletion, chunks.Err()
	}

	models, err := client.Models.List(ctx)
	check.OK(t, err)
	check.Equal(t, "models", []string{models.Data[0].ID, models.Data[1].ID}, []string{"agent/main", "local:m"})

	answer, err := stream(ask("agent/main", "charge"))
	check.OK(t, err)
	check.Equal(t, "text", answer.Choices[0].Message.Content, "Hello, world.")
	check.Equal(t, "tokens written", answer.Usage.CompletionTokens, 20)

	params := ask("local:m", "weather")
	params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather"}))
	answer, err = stream(params)
	check.OK(t, err)
	reply := answer.Choices[0].Message
	check.Equal(t, "arguments", reply.ToolCalls[0].Function.Arguments, `{"city":"Oslo"}`)
	params.Messages = append(params.Messages, reply.ToParam(), openai.ToolMessage("sunny", reply.ToolCalls[0].ID))
	last, err := client.Chat.Completions.New(ctx, params)
	check.OK(t, err)
	check.Equal(t, "text", last.Choices[0].Message.Content, "It is sunny.")

	answer, err = stream(ask("agent/main", "break off"))
	check.Contains(t, fmt.Sprint(err), "answer_retracted")
	check.Equal(t, "text", answer.Choices[0].Message.Content, "Draft 1")

	_, err = client.Chat.Completions.New(ctx, ask("agent/main", "charge and fail"))
	check.Contains(t, apiError(t, err).Message, "the model refuses")
	f.wantCharges(2)
}
