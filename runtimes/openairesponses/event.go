package openairesponses

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// An event is one of a stream. Its type says which of the fields it has.
type event struct {
	Type         string            `json:"type"`
	Delta        httpapi.Arguments `json:"delta"` // an object, in some events that are not ours
	Arguments    httpapi.Arguments `json:"arguments"`
	Text         httpapi.Arguments `json:"text"`
	Refusal      httpapi.Arguments `json:"refusal"`
	OutputIndex  *int              `json:"output_index"`
	SummaryIndex int               `json:"summary_index"`
	ItemID       string            `json:"item_id"`
	Item         *item             `json:"item"`
	Response     *response         `json:"response"`
	Error        jsontext.Value    `json:"error"`
}

// A response opens and closes a stream, or is the whole reply of a server that does not stream.
type response struct {
	Model      string             `json:"model"`
	Status     string             `json:"status"`
	Output     httpapi.List[item] `json:"output"`
	Usage      *usage             `json:"usage"`
	Error      jsontext.Value     `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type item struct {
	Type      string             `json:"type"`
	ID        string             `json:"id"`
	Status    string             `json:"status"`
	CallID    httpapi.ID         `json:"call_id"`
	Name      string             `json:"name"`
	Arguments httpapi.Arguments  `json:"arguments"`
	Content   httpapi.List[part] `json:"content"`
	Summary   httpapi.List[part] `json:"summary"`
	Encrypted string             `json:"encrypted_content"`
}

type part struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

// A thought is a reasoning item as it goes back. Its summary may be empty, but not missing.
type thought struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitzero"`
	Summary   []part `json:"summary"`
	Content   []part `json:"content,omitempty"`
	Encrypted string `json:"encrypted_content,omitzero"`
}

type usage struct {
	Input        httpapi.Count `json:"input_tokens"`
	Output       httpapi.Count `json:"output_tokens"`
	InputDetails struct {
		Cached  httpapi.Count `json:"cached_tokens"`
		Written httpapi.Count `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning httpapi.Count `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	Cost jsontext.Value `json:"cost"`
}

func (u *usage) tokens() httpapi.Tokens {
	return httpapi.Tokens{
		Prompt: u.Input, CacheRead: u.InputDetails.Cached, CacheWrite: u.InputDetails.Written,
		Output: u.Output, Reasoning: u.OutputDetails.Reasoning,
	}
}
