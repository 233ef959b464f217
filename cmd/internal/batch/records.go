package batch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxRecordBytes is the most that one request may take in the file.
	maxRecordBytes = 64 << 20
	// probeBytes is how much of a file decides its layout.
	probeBytes = 64 << 10
	// blank is what editors, and joining their files, leave around a request.
	blank = " \t\r\n\u00a0\u200b\ufeff\x1a"
)

// A record is the text of one request, and the line on which it starts.
type record struct {
	line int
	text []byte
	// tooLong means that text is only the first maxRecordBytes.
	tooLong bool
}

// records yields the requests of a file, in UTF-8 or in UTF-16 with a byte order mark.
func records(file io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		s := &splitter{in: bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), probeBytes), line: 1}
		s.document = isDocument(s.in)
		for {
			r, err := s.next()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(record{}, err)
				return
			}
			r.text = bytes.TrimRight(bytes.TrimLeft(r.text, blank), blank+",")
			if len(r.text) > 0 && !isComment(r.text) && !yield(r, nil) || err != nil {
				return
			}
		}
	}
}

// Count returns how many requests a file has, good or bad.
func Count(file io.Reader) (n int, err error) {
	for _, err := range records(file) {
		if err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}

// isComment counts the fence of a block that was pasted from Markdown as one.
func isComment(text []byte) bool {
	return text[0] == '#' || bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("```"))
}

// skipComments returns text from its first line that is neither blank nor a comment.
func skipComments(text []byte) []byte {
	for text = bytes.TrimLeft(text, blank); len(text) > 0 && isComment(text); text = bytes.TrimLeft(text, blank) {
		end := bytes.IndexAny(text, "\r\n")
		if end < 0 {
			return nil
		}
		text = text[end:]
	}
	return text
}

// isDocument reports whether the file is one JSON array, or objects that are spread over lines. It
// must start with a line that only opens an array, or as valid JSON, so that a bad first line is not taken for either.
func isDocument(in *bufio.Reader) bool {
	// A pipe may be slow to bring more than its first request.
	_, _ = in.Peek(1) // the transformer repeats an error at the next read
	head, _ := in.Peek(in.Buffered())
	if line, _, whole := bytes.Cut(skipComments(head), []byte("\n")); whole && bytes.HasPrefix(line, []byte("{")) && jsontext.Value(line).IsValid() {
		return false
	}
	head, end := in.Peek(probeBytes)
	head = skipComments(head)
	if line, _, _ := bytes.Cut(head, []byte("\n")); string(bytes.TrimRight(line, blank)) == "[" {
		return true
	}
	dec := jsontext.NewDecoder(bytes.NewReader(head), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	kind := dec.PeekKind()
	first, err := dec.ReadValue()
	if errors.Is(err, io.ErrUnexpectedEOF) && end == nil {
		first = head
	} else if err != nil {
		return false
	}
	if kind == '[' {
		return len(skipComments(head[len(first):])) == 0
	}
	return bytes.ContainsAny(first, "\r\n")
}

// A splitter finds where records end without parsing them, so that a bad one spoils no other.
type splitter struct {
	in *bufio.Reader
	// document means that a record ends with its closing brace, and not with its line.
	document bool
	line     int
	afterCR  bool
}

func (s *splitter) next() (record, error) {
	var (
		r        = record{line: s.line}
		nesting  nesting
		document = s.document
	)
	for {
		b, err := s.in.ReadByte()
		if err != nil {
			return r, err
		}
		lineEnd := b == '\r' || b == '\n'
		if lineEnd && (b == '\r' || !s.afterCR) {
			s.line++
		}
		s.afterCR = b == '\r'
		if nesting.depth == 0 && (b == '#' || b == '/' || b == '`') {
			document = false // a comment ends with its line, whatever it holds
		}
		if nesting.depth == 0 && (lineEnd || document && (b == '[' || b == ',' || b == ']')) {
			return r, nil
		}
		if r.tooLong = len(r.text) == maxRecordBytes; !r.tooLong {
			r.text = append(r.text, b)
		}
		if document && nesting.closedBy(b) {
			return r, nil
		}
	}
}

// nesting follows the braces that are outside strings.
type nesting struct {
	depth           int
	quoted, escaped bool
}

// closedBy takes the next byte, and reports whether it closes the outermost object.
func (n *nesting) closedBy(b byte) bool {
	switch {
	case n.escaped:
		n.escaped = false
	case n.quoted:
		n.escaped, n.quoted = b == '\\', b != '"' && b != '\n'
	case b == '"':
		n.quoted = true
	case b == '{':
		n.depth++
	case b == '}':
		n.depth--
		return n.depth <= 0
	}
	return false
}
