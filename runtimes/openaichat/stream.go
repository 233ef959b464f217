package openaichat

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// maxSize bounds a line, a reply, and what a server may send without adding to the reply.
const maxSize = 8 << 20

var (
	errTooLarge = errors.New("reply too large")
	errCutShort = errors.New("reply cut short")
	errDone     = errors.New("end of stream")
)

// A formatError is a response that is not what the API defines.
type formatError struct {
	text string
	// garbled is set if the server does speak the API, so that another try may go better.
	garbled bool
}

func (e *formatError) Error() string { return "malformed response" }

// A streamReader turns the lines of a response into a reply. It is not a general reader of
// server-sent events, which would drop the fields and bodies in which servers report errors.
type streamReader struct {
	reply reply
	chunk chunk // reused

	event    string // the name of the current event
	pending  []byte // data that spans lines
	document bool   // the response is plain JSON, all of it in pending
	isStream bool   // a line of an event stream was seen
	stray    string // the first line that was not one
}

// readReply calls progressed whenever the reply grows, and says if the model has finished.
func readReply(body io.Reader, req *runtimes.Request, emit func(runtimes.Delta), progressed func(finished bool)) (*runtimes.Result, error) {
	s := &streamReader{reply: reply{req: req, emit: emit}}
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, 1024), maxSize)
	idle := 0
	for lines.Scan() {
		size := s.reply.size
		err := s.readLine(lines.Bytes())
		if errors.Is(err, errDone) {
			return s.reply.result()
		}
		if err != nil {
			return nil, err
		}
		idle += len(lines.Bytes()) + 1
		if s.reply.size > size {
			idle = 0
			progressed(s.reply.finish != "")
		}
		if idle > maxSize || s.reply.size > maxSize {
			return nil, errTooLarge
		}
	}
	if err := s.end(lines.Err()); err != nil {
		return nil, err
	}
	return s.reply.result()
}

func (s *streamReader) readLine(line []byte) error {
	if !s.isStream && !s.document && s.stray == "" {
		line = bytes.TrimLeft(line, "\uFEFF \t")
		s.document = len(line) > 0 && (line[0] == '{' || line[0] == '[')
	}
	if s.document {
		s.pending = append(append(s.pending, line...), '\n')
		return nil
	}
	if len(line) == 0 {
		return s.endEvent()
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "data":
		s.isStream = true
		return s.readData(value)
	case "event":
		s.isStream, s.event = true, string(value)
	case "error":
		return parseServerError(value)
	case "", "id", "retry":
		s.isStream = true
	default:
		if line[0] == '{' && s.decode(line) == nil && s.chunk.failed() {
			return parseServerError(line) // a handler that failed midway, and forgot the framing
		}
		if s.stray == "" {
			s.stray = string(line)
		}
	}
	return nil
}

func (s *streamReader) readData(data []byte) error {
	if len(s.pending) == 0 && s.event != "error" {
		switch {
		case string(data) == "[DONE]":
			return errDone
		case len(data) == 0 || s.event == "ping":
			return nil
		case s.decode(data) == nil:
			// Nearly every event is one line, which needs no copy and no wait for a blank one.
			return s.apply(data)
		}
	}
	s.pending = append(append(s.pending, data...), '\n')
	return nil
}

func (s *streamReader) endEvent() error {
	event, data := s.event, s.pending
	s.event, s.pending = "", s.pending[:0]
	if len(data) == 0 {
		return nil
	}
	if event == "error" || bytes.HasPrefix(data, []byte("[")) {
		return parseServerError(data)
	}
	if err := s.decode(data); err != nil {
		if s.document && errors.Is(err, io.ErrUnexpectedEOF) {
			return errCutShort
		}
		_, garbled := errors.AsType[*jsontext.SyntacticError](err)
		return &formatError{text: string(data), garbled: garbled && s.isStream}
	}
	if s.document && len(s.chunk.Choices) == 0 && !s.chunk.failed() {
		return &formatError{text: string(data)}
	}
	return s.apply(data)
}

// end judges a response that stopped without [DONE].
func (s *streamReader) end(readErr error) error {
	switch {
	case errors.Is(readErr, bufio.ErrTooLong):
		return errTooLarge
	case s.reply.finish != "":
		return nil // the reply is whole, whatever became of its trailer
	case readErr != nil:
		return fmt.Errorf("%w: %w", errCutShort, readErr)
	case s.stray != "" && !s.isStream:
		return &formatError{text: s.stray}
	}
	err := s.endEvent()
	if _, reported := errors.AsType[*serverError](err); reported || s.document {
		return err
	}
	if s.reply.finish == "" {
		return errCutShort
	}
	return nil
}

func (s *streamReader) decode(data []byte) error {
	s.chunk = chunk{Choices: s.chunk.Choices[:0]}
	return json.Unmarshal(data, &s.chunk, lenient)
}

// apply adds the chunk just decoded from data.
func (s *streamReader) apply(data []byte) error {
	if s.chunk.failed() {
		return parseServerError(data)
	}
	return s.reply.add(&s.chunk)
}
