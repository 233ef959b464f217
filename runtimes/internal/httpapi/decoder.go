package httpapi

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Decoder adds what a server sends to a [Reply]. It must not keep the bytes that it is given.
type Decoder interface {
	// Event takes the data of one event of a stream. It must begin with [Unmarshal], and return its
	// error as it is, since the data may be only the first line of an event.
	Event(data []byte) error
	// Document takes the whole response of a server that does not stream.
	Document(data []byte) error
}

// ErrDone is how a [Decoder] says that an event was the last.
var ErrDone = errors.New("end of stream")

var (
	errTooLarge = errors.New("reply too large")
	errCutShort = errors.New("reply cut short")
)

// Lenient turns invalid UTF-8 and lone surrogates into U+FFFD, in both directions: one bad byte
// in a tool's output or a model's reply must not cost the call.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes what a server sent.
func Unmarshal[T any](data []byte, out *T) error {
	if err := json.Unmarshal(data, out, Lenient); err != nil {
		return &formatError{text: string(data), cause: err}
	}
	return nil
}

// A formatError is a response that is not what the API defines.
type formatError struct {
	text  string
	cause error // from Unmarshal
	// garbled is set if the server does speak the API, so that another try may go better.
	garbled bool
}

func (e *formatError) Error() string { return "malformed response" }

// Foreign is the error for a response that belongs to some other API.
func Foreign(data []byte) error { return &formatError{text: string(data)} }

// Garbled is the error for a reply that contradicts itself.
func Garbled(how string) error { return &formatError{text: how, garbled: true} }

type stopError struct{ reason string }

func (e *stopError) Error() string { return "unknown stop reason" }

// UnknownStop is the error for a stop reason that is not known to mean a whole reply.
func UnknownStop(reason string) error { return &stopError{reason} }

// maxItems bounds a list in a response, and the tool calls in a reply.
const maxItems = 1024

// A List is a JSON array of bounded length. Unbounded, a line of empty objects would take a
// hundred times its size in memory.
type List[T any] []T

// UnmarshalJSONFrom reads an array or null.
func (l *List[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*l = (*l)[:0]
	switch open, err := dec.ReadToken(); {
	case err != nil || open.Kind() == 'n':
		return err
	case open.Kind() != '[':
		return errors.New("not a list")
	}
	for dec.PeekKind() != ']' {
		if len(*l) == maxItems {
			return errTooLarge
		}
		*l = append(*l, *new(T))
		if err := json.UnmarshalDecode(dec, &(*l)[len(*l)-1]); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// Arguments is JSON in a string, which some servers send without the string.
type Arguments string

// UnmarshalJSONFrom reads either form.
func (a *Arguments) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return json.UnmarshalDecode(dec, (*string)(a))
	}
	value, err := dec.ReadValue()
	*a = Arguments(ValidText(value))
	return err
}

// ValidText returns raw JSON as a string that is valid UTF-8.
func ValidText(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }

// IsObject reports whether v is a whole JSON object.
func IsObject(v jsontext.Value) bool { return v.Kind() == '{' && v.IsValid(allowDuplicates) }

var allowDuplicates = jsontext.AllowDuplicateNames(true)
