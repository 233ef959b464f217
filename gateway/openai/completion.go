package openai

import (
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Completion is a whole answer, or one chunk of a stream.
type Completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitzero"`
	Fleet   *details `json:"fleet,omitzero"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *reply  `json:"message,omitzero"`
	Delta        *Delta  `json:"delta,omitzero"`
	FinishReason *string `json:"finish_reason"`
}

type reply struct {
	Role      runtimes.Role `json:"role"`
	Content   *string       `json:"content"`
	ToolCalls []ToolCall    `json:"tool_calls,omitempty"`
}

// A Delta is what a chunk adds to the answer.
type Delta struct {
	Role      runtimes.Role `json:"role,omitempty"`
	Content   string        `json:"content,omitempty"`
	Reasoning string        `json:"reasoning_content,omitempty"`
	ToolCalls []ToolCall    `json:"tool_calls,omitempty"`
}

// A ToolCall asks the caller to run one of its tools. Only a chunk's has an index.
type ToolCall struct {
	Index    *int   `json:"index,omitzero"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	Total         int `json:"total_tokens"`
	PromptDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// details is what OpenAI's format has no place for.
type details struct {
	RunID           string               `json:"run_id"`
	Session         string               `json:"session"`
	Status          flow.Status          `json:"status"`
	TerminateReason flow.TerminateReason `json:"terminate_reason"`
	ServingProvider string               `json:"serving_provider,omitempty"`
	ServingModel    string               `json:"serving_model,omitempty"`
	EstimatedCost   *flow.Cost           `json:"estimated_cost,omitzero"`
	Warnings        []string             `json:"warnings,omitempty"`
}

// A Response words the answer to one request.
type Response struct {
	request *Request
	run     *Translation
	head    Completion
	begun   bool
}

// NewResponse returns the response to a request, whose translation has its run id by now.
func NewResponse(request *Request, t *Translation) *Response {
	head := Completion{ID: "chatcmpl-" + t.RunID, Object: "chat.completion.chunk", Created: time.Now().Unix(), Model: request.Model}
	return &Response{request: request, run: t, head: head}
}

// Whole returns the answer in one piece, or an [*Error] if the run gave none.
func (r *Response) Whole(outcome *flow.Outcome) (*Completion, error) {
	reason, err := finishReason(outcome)
	if err != nil {
		return nil, err
	}
	message := &reply{Role: runtimes.RoleAssistant, ToolCalls: toolCalls(outcome)}
	if text := r.text(outcome); text != "" || len(message.ToolCalls) == 0 {
		message.Content = &text
	}
	whole := r.head
	whole.Object, whole.Choices = "chat.completion", []choice{{Message: message, FinishReason: &reason}}
	whole.Usage, whole.Fleet = usageOf(outcome), r.details(outcome)
	return &whole, nil
}

// Chunk returns the next chunk of a stream.
func (r *Response) Chunk(delta Delta) *Completion {
	if !r.begun {
		r.begun, delta.Role = true, runtimes.RoleAssistant
	}
	chunk := r.head
	chunk.Choices = []choice{{Delta: &delta}}
	return &chunk
}

// LastChunks returns the chunks that end a stream of the given answer, or an [*Error].
func (r *Response) LastChunks(answer *Answer, outcome *flow.Outcome) (chunks []*Completion, err error) {
	reason, err := finishReason(outcome)
	if err != nil {
		return nil, err
	}
	rest, err := answer.end(r.text(outcome))
	if err != nil && reason != filtered { // that reason tells the client not to trust its text
		return nil, err
	}
	rest.ToolCalls = toolCalls(outcome)
	for i := range rest.ToolCalls {
		rest.ToolCalls[i].Index = &i
	}
	if rest.Content != "" || len(rest.ToolCalls) > 0 || !r.begun {
		chunks = append(chunks, r.Chunk(rest))
	}
	last := r.Chunk(Delta{})
	last.Choices[0].FinishReason, last.Fleet = &reason, r.details(outcome)
	if chunks = append(chunks, last); r.request.StreamOptions.IncludeUsage {
		bill := r.head
		bill.Usage = usageOf(outcome)
		chunks = append(chunks, &bill)
	}
	return chunks, nil
}

// text gives a caller who asked for JSON the bare value, which the model may have put in a code fence.
func (r *Response) text(outcome *flow.Outcome) string {
	if r.run.HasSchema() && len(outcome.Output) > 0 {
		return string(outcome.Output)
	}
	return outcome.FinalText
}

func (r *Response) details(o *flow.Outcome) *details {
	return &details{
		RunID: o.RunID, Session: o.Session, Status: o.Status, TerminateReason: o.TerminateReason,
		ServingProvider: o.ServingProvider, ServingModel: o.ServingModel, EstimatedCost: o.EstimatedCost,
		Warnings: slices.Concat(r.run.Warnings, o.Warnings),
	}
}

func toolCalls(outcome *flow.Outcome) []ToolCall {
	calls := make([]ToolCall, len(outcome.ToolCalls))
	for i, call := range outcome.ToolCalls {
		calls[i].ID, calls[i].Type = call.ID, "function"
		calls[i].Function.Name, calls[i].Function.Arguments = call.Name, call.Args
	}
	return calls
}

func usageOf(outcome *flow.Outcome) *usage {
	tokens := outcome.TokenBreakdown
	u := &usage{Prompt: tokens.Prompt(), Completion: tokens.Output, Total: tokens.Total()}
	u.PromptDetails.Cached, u.CompletionDetails.Reasoning = tokens.CacheRead, tokens.Reasoning
	return u
}
