package anthropic

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// An event is one of a stream. Its type says which of the fields it has.
type event struct {
	Type    string         `json:"type"`
	Index   int            `json:"index"`
	Message *message       `json:"message"`
	Block   *replyBlock    `json:"content_block"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
	Delta   struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
}

// A message opens a stream, or is the whole reply of a server that does not stream.
type message struct {
	Model      string                   `json:"model"`
	Content    httpapi.List[replyBlock] `json:"content"`
	StopReason string                   `json:"stop_reason"`
	Usage      *usage                   `json:"usage"`
}

type replyBlock struct {
	Type      string            `json:"type"`
	Text      string            `json:"text"`
	Thinking  string            `json:"thinking"`
	Signature string            `json:"signature"`
	Data      string            `json:"data"`
	ID        httpapi.ID        `json:"id"`
	Name      string            `json:"name"`
	Input     httpapi.Arguments `json:"input"`
}

// A thought is a block of thinking as it goes back. Its text may be empty, but not missing.
type thought struct {
	Type      string  `json:"type"`
	Thinking  *string `json:"thinking,omitzero"`
	Signature string  `json:"signature,omitzero"`
	Data      string  `json:"data,omitzero"`
}

// usage is a running total, from which a later event may leave figures out.
type usage struct {
	Input      httpapi.Count `json:"input_tokens"`
	Output     httpapi.Count `json:"output_tokens"`
	CacheRead  httpapi.Count `json:"cache_read_input_tokens"`
	CacheWrite httpapi.Count `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking httpapi.Count `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
	Cost jsontext.Value `json:"cost"`
}
