package httpapi

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Draft is a request on its way to being a body.
type Draft struct {
	*runtimes.Request
	// Origin is the [runtimes.Message.Origin] of the model that is being called.
	Origin string
	// Cache means that the prompt should be cached.
	Cache bool

	extra    map[string]jsontext.Value
	warnings []string
	body     *runtimes.Body
}

// Warnf adds a warning to the result.
func (d *Draft) Warnf(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

// Effort returns the thinking level as OpenAI's APIs name it.
func (d *Draft) Effort() string {
	if d.ThinkLevel == "off" {
		return "none"
	}
	return d.ThinkLevel
}

// Body returns a request's body: the settings with the extra fields laid over them, and then the
// conversation as a list. write appends the items for a message, each after a comma, on the terms of
// [runtimes.Scratch.Write].
func Body[T any](d *Draft, settings *T, list string, messages []runtimes.Message, write func(b []byte, i int) ([]byte, error)) ([]byte, error) {
	head, err := json.Marshal(settings, Lenient)
	if err == nil && len(d.extra) > 0 {
		head, err = overlay(head, d.extra)
	}
	if err != nil {
		return nil, err
	}
	head = append(head[:len(head)-1], `,"`+list+`":`...)
	if d.body, err = d.Scratch.Write(head, d.Origin, messages, write); err != nil {
		return nil, err
	}
	body := d.body
	if len(body.Bytes) == len(head) {
		body.Bytes = append(body.Bytes, ',')
	}
	body.Bytes[len(head)] = '[' // in place of the first comma
	body.Bytes = append(body.Bytes, "]}"...)
	return body.Bytes, nil
}

// AppendItems appends each of items after a comma.
func AppendItems[T any](b []byte, items []T) ([]byte, error) {
	buf := bytes.NewBuffer(b)
	for i := range items {
		buf.WriteByte(',')
		if err := json.MarshalWrite(buf, &items[i], Lenient); err != nil {
			return nil, err
		}
	}
	return buf.Bytes(), nil
}

func overlay(object []byte, extra map[string]jsontext.Value) ([]byte, error) {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	maps.Copy(fields, extra)
	return json.Marshal(fields, json.Deterministic(true))
}

// Args returns the arguments to send back with a past call. Servers parse them, and would refuse
// every later turn of a session over one that a model botched.
func Args(call *runtimes.ToolCall) jsontext.Value {
	if args := jsontext.Value(call.Args); IsObject(args) {
		return args
	}
	return jsontext.Value("{}")
}

// WithPlainIDs returns the conversation with tool call IDs that every provider takes: of letters,
// digits, _ and -, at most 40 long, and never used twice. An ID that is replaced gets one made from
// its position, so the prompt stays the same from call to call.
func (d *Draft) WithPlainIDs() []runtimes.Message {
	messages := slices.Clone(d.Messages)
	used, renamed := make(map[string]bool, len(messages)), map[string]string{}
	for i := range messages {
		m := &messages[i]
		if id, ok := renamed[m.ToolCallID]; ok && m.Role == runtimes.RoleTool {
			m.ToolCallID = id
		}
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j := range m.ToolCalls {
			call := &m.ToolCalls[j]
			id := call.ID
			for n := j; used[call.ID] || !isPlain(call.ID); n++ {
				call.ID = fmt.Sprintf("call_%d_%d", i, n)
			}
			if used[call.ID] = true; call.ID != id {
				renamed[id] = call.ID
			}
		}
	}
	return messages
}

func isPlain(id string) bool {
	for _, c := range []byte(id) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return id != "" && len(id) <= 40
}
