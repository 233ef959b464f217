package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	jsonv1 "encoding/json" // It is as lenient as the SDK.
	"io"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// unreadableKey, in a tool's _meta, says why its entry in the list could not be decoded.
const unreadableKey = "flowfleet/unreadable"

// mendList replaces each entry of a tools/list result that the SDK cannot decode, and for which it
// would refuse the whole list, with one that has only the name and the reason.
func mendList(result []byte) []byte {
	return mendMember(result, "tools", func(list []byte) []byte {
		var entries []jsonv1.RawMessage
		if jsonv1.Unmarshal(list, &entries) != nil {
			return list
		}
		for i, entry := range entries {
			var tool sdk.Tool
			if err := jsonv1.Unmarshal(entry, &tool); err != nil { // It decodes what it can.
				entries[i], _ = jsonv1.Marshal(sdk.Tool{Name: tool.Name, Meta: sdk.Meta{unreadableKey: err.Error()}})
			}
		}
		list, _ = jsonv1.Marshal(entries) // They have just been read.
		return list
	})
}

// mendMember changes one member of an object. Anything else is left for the SDK to judge.
func mendMember(text []byte, name string, mend func([]byte) []byte) []byte {
	var members map[string]jsonv1.RawMessage
	if jsonv1.Unmarshal(text, &members) != nil || members[name] == nil {
		return text
	}
	members[name] = mend(members[name])
	text, _ = jsonv1.Marshal(members) // They have just been read.
	return text
}

// A mendedBody is the body of an answer to tools/list: one message, or a stream of events.
type mendedBody struct {
	from    *bufio.Reader
	events  bool
	pending []byte
	err     error
}

func (b *mendedBody) Read(p []byte) (int, error) {
	for len(b.pending) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.pending, b.err = b.next()
	}
	n := copy(p, b.pending)
	b.pending = b.pending[n:]
	return n, nil
}

func (b *mendedBody) next() ([]byte, error) {
	if !b.events {
		message, err := io.ReadAll(b.from)
		return mendMember(message, "result", mendList), cmp.Or(err, io.EOF)
	}
	line, err := b.from.ReadBytes('\n')
	if message, ok := bytes.CutPrefix(line, []byte("data:")); ok && err == nil {
		line = slices.Concat([]byte("data: "), mendMember(bytes.TrimSpace(message), "result", mendList), []byte("\n"))
	}
	return line, err
}
