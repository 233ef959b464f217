package telemetry

import (
	"slices"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

// Collectors refuse a large export whole, so content is cut: each text, and then each list of messages.
const maxPartBytes, maxListBytes = 4 << 10, 16 << 10

// WithContent returns a provider whose spans also get each run's messages.
func WithContent(provider trace.TracerProvider) trace.TracerProvider { return withContent{provider} }

type withContent struct{ trace.TracerProvider }

// Content is what was said in a run.
type Content struct {
	Instructions  string
	Input, Output []Message
}

// A Message has the form that the GenAI conventions give it.
type Message struct {
	Role  string `json:"role"`
	Parts []Part `json:"parts"`
	// FinishReason is for the messages of the output.
	FinishReason string `json:"finish_reason,omitempty"`
}

// A Part is a piece of a [Message].
type Part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

// Text returns a part that is text.
func Text(text string) Part { return Part{Type: "text", Content: clean(text, maxPartBytes)} }

// ToolCall returns a part that is a model's call to a tool.
func ToolCall(id, name, args string) Part {
	return Part{Type: "tool_call", ID: foreign(id), Name: foreign(name), Arguments: clean(args, maxPartBytes)}
}

// ToolResult returns a part that is a tool's result.
func ToolResult(id, text string) Part {
	return Part{Type: "tool_call_response", ID: foreign(id), Response: clean(text, maxPartBytes)}
}

// Said notes a run's content. It calls content only if the operator has asked for that.
func (s Span) Said(content func() Content) {
	if !s.content || !s.span.IsRecording() {
		return
	}
	c := content()
	if c.Instructions != "" {
		s.span.SetAttributes(lastOf(semconv.GenAISystemInstructionsKey, []Part{Text(c.Instructions)}))
	}
	s.span.SetAttributes(lastOf(semconv.GenAIInputMessagesKey, c.Input), lastOf(semconv.GenAIOutputMessagesKey, c.Output))
}

// lastOf returns as many of the last items as fit, as a JSON list.
func lastOf[T Message | Part](key attribute.Key, items []T) attribute.KeyValue {
	first, size := len(items), 0
	for i, item := range slices.Backward(items) {
		encoded, _ := json.Marshal(item) // it has only strings, and they are valid
		if size += len(encoded); size > maxListBytes {
			break
		}
		first = i
	}
	list, _ := json.Marshal(items[first:])
	return key.String(string(list))
}
