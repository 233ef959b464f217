package openaichat

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A chunk is one event of a stream, or the whole reply of a server that does not stream.
type chunk struct {
	Object  string         `json:"object"`
	Model   string         `json:"model"`
	Choices []choice       `json:"choices"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

func (c *chunk) failed() bool {
	switch string(c.Error) {
	case "", "null", "false", `""`, "{}":
		return c.Object == "error"
	}
	return true
}

type choice struct {
	Delta        delta          `json:"delta"`
	Message      *delta         `json:"message"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type delta struct {
	Content          content    `json:"content"`
	ReasoningContent string     `json:"reasoning_content"`
	Reasoning        string     `json:"reasoning"`
	Refusal          string     `json:"refusal"`
	ToolCalls        []fragment `json:"tool_calls"`
}

// A fragment is a piece of a tool call.
type fragment struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

// content is text, which some servers send as a list of parts.
type content string

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*string)(c))
	}
	var parts []struct {
		Text string `json:"text"`
	}
	err := json.UnmarshalDecode(dec, &parts)
	var text []byte
	for _, part := range parts {
		text = append(text, part.Text...)
	}
	*c = content(text)
	return err
}

// arguments is JSON in a string, which some servers send without the string.
type arguments string

func (a *arguments) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return json.UnmarshalDecode(dec, (*string)(a))
	}
	value, err := dec.ReadValue()
	*a = arguments(validText(value))
	return err
}

type usage struct {
	Prompt        float64 `json:"prompt_tokens"`
	Completion    float64 `json:"completion_tokens"`
	Total         float64 `json:"total_tokens"`
	CacheHit      float64 `json:"prompt_cache_hit_tokens"`
	PromptDetails struct {
		Cached  float64 `json:"cached_tokens"`
		Written float64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning float64 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// counts keeps each part within its whole, so that no report can credit a budget.
func (u *usage) counts() runtimes.Usage {
	const most = 1 << 30
	clamp := func(n float64, limit int) int { return int(min(max(n, 0), float64(limit))) }

	prompt := clamp(u.Prompt, most)
	read := clamp(max(u.PromptDetails.Cached, u.CacheHit), prompt)
	written := clamp(u.PromptDetails.Written, prompt-read)
	// Some servers count reasoning in the total only, though they bill it as output.
	output := clamp(max(u.Completion, u.Total-float64(prompt)), most)
	return runtimes.Usage{
		Input:         prompt - read - written,
		Output:        output,
		CacheRead:     read,
		CacheCreation: written,
		Reasoning:     clamp(u.CompletionDetails.Reasoning, output),
	}
}
