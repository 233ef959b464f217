package httpapi

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxSize bounds a line, a reply, and what a server may send without adding to the reply.
const maxSize = 8 << 20

// doneMark is the data of the event with which OpenAI ends a stream.
var doneMark = []byte("[DONE]")

// A lineBuffer holds a usual event. It is small because every open stream has one.
type lineBuffer [1 << 10]byte

var lineBuffers = sync.Pool{New: func() any { return new(lineBuffer) }}

// A streamReader hands the events of a response to a decoder. It is not a general reader of
// server-sent events, which would drop the fields and bodies in which servers report errors.
type streamReader struct {
	reply   *Reply
	decoder Decoder

	event    string // the name of the current event, if it is error or ping
	pending  []byte // data that spans lines
	document bool   // the response is plain JSON, all of it in pending
	isStream bool   // a line of an event stream was seen
	stray    string // the first line that was not one
}

// read returns nil if the response ended in good order. It calls progressed whenever the reply
// grows, and says if the model has finished.
func (s *streamReader) read(body io.Reader, progressed func(finished bool)) error {
	lines := bufio.NewScanner(body)
	buffer := lineBuffers.Get().(*lineBuffer)
	defer lineBuffers.Put(buffer)
	lines.Buffer(buffer[:], maxSize)
	idle := 0
	for lines.Scan() {
		size := s.reply.size
		if err := s.readLine(lines.Bytes()); errors.Is(err, ErrDone) {
			return nil
		} else if err != nil {
			return err
		}
		idle += len(lines.Bytes()) + 1
		if s.reply.size > size {
			idle = 0
			progressed(s.reply.stop != "")
		}
		if idle > maxSize || s.reply.size > maxSize {
			return errTooLarge
		}
	}
	return s.end(lines.Err())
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
		s.isStream, s.event = true, ""
		if string(value) == "error" || string(value) == "ping" {
			s.event = string(value)
		}
	case "error":
		return ParseError(value)
	case "", "id", "retry":
		s.isStream = true
	default:
		if reportsError(line) {
			return ParseError(line) // a handler that failed midway, and forgot the framing
		}
		if s.stray == "" {
			s.stray = string(line)
		}
	}
	return nil
}

func reportsError(data []byte) bool {
	var body struct {
		Object string         `json:"object"`
		Error  jsontext.Value `json:"error"`
	}
	return Unmarshal(data, &body) == nil && (body.Object == "error" || IsError(body.Error))
}

func (s *streamReader) readData(data []byte) error {
	if len(s.pending) == 0 && s.event != "error" {
		switch {
		case bytes.Equal(data, doneMark):
			return ErrDone
		case len(data) == 0 || s.event == "ping":
			return nil
		}
		// Nearly every event is one line, which needs no copy and no wait for a blank one.
		if err := s.decoder.Event(data); undecoded(err) == nil {
			return err
		}
	}
	s.pending = append(append(s.pending, data...), '\n')
	return nil
}

// undecoded returns err if it came from [Unmarshal].
func undecoded(err error) *formatError {
	if e, ok := errors.AsType[*formatError](err); ok && e.cause != nil {
		return e
	}
	return nil
}

func (s *streamReader) endEvent() error {
	event, data := s.event, s.pending
	s.event, s.pending = "", s.pending[:0]
	if len(data) == 0 {
		return nil
	}
	if event == "error" || data[0] == '[' || s.document && reportsError(data) {
		return ParseError(data)
	}
	decode := s.decoder.Event
	if s.document {
		decode = s.decoder.Document
	}
	err := decode(data)
	switch e := undecoded(err); {
	case e == nil:
	case errors.Is(e.cause, errTooLarge):
		return errTooLarge
	case s.document && errors.Is(e.cause, io.ErrUnexpectedEOF):
		return errCutShort
	case s.isStream:
		_, e.garbled = errors.AsType[*jsontext.SyntacticError](e.cause)
	}
	return err
}

// end judges a response that stopped without a last event.
func (s *streamReader) end(readErr error) error {
	switch {
	case errors.Is(readErr, bufio.ErrTooLong):
		return errTooLarge
	case s.reply.stop != "" && (s.reply.size > s.reply.finishedAt || !isTrailer(s.pending)):
		return errCutShort // it went on after its stop reason
	case s.reply.stop != "":
		return nil // the reply is whole, whatever became of its trailer
	case readErr != nil:
		return fmt.Errorf("%w: %w", errCutShort, readErr)
	case s.stray != "" && !s.isStream:
		return &formatError{text: s.stray}
	}
	err := s.endEvent()
	if _, reported := errors.AsType[*ServerError](err); reported || s.document {
		return err
	}
	if s.reply.stop == "" {
		return errCutShort
	}
	return nil
}

var saysNothing = regexp.MustCompile(`"choices":\s*\[\s*\]|"delta":\s*\{\s*\}`)

// isTrailer reports whether the start of an event shows that it would have added nothing to the reply.
func isTrailer(start []byte) bool {
	return bytes.HasPrefix(doneMark, bytes.TrimSpace(start)) || saysNothing.Match(start)
}
