// Package scripted serves OpenAI's Chat Completions from a Go function, for the demo and for tests.
// It shares no code with the runtime that calls it.
package scripted

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Call is one request to the model, and the means to answer it. A script that returns without
// calling [Call.Finish], [Call.Use] or [Call.Fail] leaves the stream broken off.
type Call struct {
	Model       string    `json:"model"`
	Messages    []Message `json:"messages"`
	MaxTokens   int       `json:"max_tokens"`
	Temperature *float64  `json:"temperature"`

	Header http.Header `json:"-"`
	w      http.ResponseWriter
}

// A Message is one turn of the conversation that was sent.
type Message struct {
	Role string `json:"role"`
	// Content that is a list of parts is kept as its JSON.
	Content string `json:"content"`
}

var partsAsJSON = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, text *string) error {
	if dec.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	parts, err := dec.ReadValue()
	*text = string(parts)
	return err
}))

// Handler serves /v1/chat/completions. The script's context ends if the caller goes away.
func Handler(script func(context.Context, *Call)) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		call := &Call{Header: r.Header, w: w}
		if err := json.UnmarshalRead(r.Body, call, partsAsJSON); err != nil {
			call.Fail(http.StatusBadRequest, "invalid_json", err.Error())
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		script(r.Context(), call)
	})
	return mux
}

// Turn returns the latest message from the user, and the tool results that have followed it.
func (c *Call) Turn() (prompt string, results []string) {
	for _, m := range c.Messages {
		switch m.Role {
		case "user":
			prompt, results = m.Content, nil
		case "tool":
			results = append(results, m.Content)
		}
	}
	return prompt, results
}

// Write streams a piece of the answer.
func (c *Call) Write(text string) {
	c.send(`"choices":[{"index":0,"delta":{"content":` + quote(text) + `}}]`)
}

// Say streams text and finishes.
func (c *Call) Say(text string) {
	c.Write(text)
	c.Finish("stop")
}

// Use asks for a tool, once for each of the arguments, and finishes.
func (c *Call) Use(tool string, args ...string) {
	for i, arg := range args {
		function := `{"name":` + quote(tool) + `,"arguments":` + quote(arg) + `}`
		id := quote("call_" + strconv.Itoa(len(c.Messages)+i))
		c.send(`"choices":[{"index":0,"delta":{"tool_calls":[{"index":` + strconv.Itoa(i) + `,"id":` + id + `,"type":"function","function":` + function + `}]}}]`)
	}
	c.Finish("tool_calls")
}

// Finish ends the reply. It reports 100 tokens for each message read, and 10 written.
func (c *Call) Finish(reason string) {
	c.send(`"choices":[{"index":0,"delta":{},"finish_reason":` + quote(reason) + `}]`)
	c.send(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":10}`, 100*len(c.Messages)))
	fmt.Fprint(c.w, "data: [DONE]\n\n")
}

// Fail answers with an error in OpenAI's shape.
func (c *Call) Fail(status int, code, message string) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	fmt.Fprintf(c.w, `{"error":{"code":%s,"message":%s}}`, quote(code), quote(message))
}

func (c *Call) send(fields string) {
	fmt.Fprintf(c.w, "data: {\"object\":\"chat.completion.chunk\",\"model\":%s,%s}\n\n", quote(c.Model), fields)
	_ = http.NewResponseController(c.w).Flush() // a caller that has gone shows in the context
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // scripts write valid text
	return string(quoted)
}
