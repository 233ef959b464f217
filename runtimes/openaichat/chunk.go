package openaichat

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A chunk is one event of a stream, or the whole reply of a server that does not stream.
type chunk struct {
	Object  string               `json:"object"`
	Model   string               `json:"model"`
	Choices httpapi.List[choice] `json:"choices"`
	Usage   *usage               `json:"usage"`
	Error   jsontext.Value       `json:"error"`
	Groq    struct {
		Usage *usage         `json:"usage"`
		Error jsontext.Value `json:"error"`
	} `json:"x_groq"`
}

type choice struct {
	Delta        delta          `json:"delta"`
	Message      *delta         `json:"message"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type delta struct {
	Content          content                `json:"content"`
	ReasoningContent string                 `json:"reasoning_content"`
	Reasoning        string                 `json:"reasoning"`
	ReasoningDetails httpapi.List[detail]   `json:"reasoning_details"`
	Refusal          string                 `json:"refusal"`
	ToolCalls        httpapi.List[fragment] `json:"tool_calls"`
	FunctionCall     *invocation            `json:"function_call"` // the older form of one tool call
}

// A detail is a block of OpenRouter's reasoning_details, or a piece of one.
type detail struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitzero"`
	Format    string `json:"format,omitzero"`
	Index     int    `json:"index"`
	Text      string `json:"text,omitzero"`
	Summary   string `json:"summary,omitzero"`
	Data      string `json:"data,omitzero"`
	Signature string `json:"signature,omitzero"`
}

// A fragment is a piece of a tool call.
type fragment struct {
	Index        *int           `json:"index"`
	ID           httpapi.ID     `json:"id"`
	Function     invocation     `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

type invocation struct {
	Name      string            `json:"name"`
	Arguments httpapi.Arguments `json:"arguments"`
}

// content is text, which some servers send as a list of parts.
type content string

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*string)(c))
	}
	var parts httpapi.List[struct {
		Text string `json:"text"`
	}]
	err := json.UnmarshalDecode(dec, &parts)
	var text []byte
	for _, part := range parts {
		text = append(text, part.Text...)
	}
	*c = content(text)
	return err
}

type usage struct {
	Prompt        httpapi.Count `json:"prompt_tokens"`
	Completion    httpapi.Count `json:"completion_tokens"`
	Total         httpapi.Count `json:"total_tokens"`
	CacheHit      httpapi.Count `json:"prompt_cache_hit_tokens"`
	PromptDetails struct {
		Cached  httpapi.Count `json:"cached_tokens"`
		Written httpapi.Count `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning httpapi.Count `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
	Cost jsontext.Value `json:"cost"`
}

func (u *usage) tokens() httpapi.Tokens {
	return httpapi.Tokens{
		Prompt:     u.Prompt,
		CacheRead:  max(u.PromptDetails.Cached, u.CacheHit),
		CacheWrite: u.PromptDetails.Written,
		// Some servers count reasoning in the total only, though they bill it as output.
		Output:    max(u.Completion, u.Total-max(u.Prompt, 0)),
		Reasoning: u.CompletionDetails.Reasoning,
	}
}
