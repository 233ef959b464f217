package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sniffBytes is how far into a file a NUL marks it as binary.
const sniffBytes = 8 << 10

var errBinary = errors.New("is a binary file, not text")

// A line is valid until the next is read.
type line struct {
	number int
	// text includes the line's end.
	text []byte
	// cut means that text is only the start of a longer line.
	cut bool
}

// lines reads a text file in no more memory than buf, whose size bounds a line. An error ends
// the sequence.
func lines(ctx context.Context, files fs.FS, name string, buf *bufio.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		file, err := files.Open(name)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer file.Close() //nolint:errcheck // It was only read.
		buf.Reset(transform.NewReader(contextReader{ctx, file}, unicode.BOMOverride(transform.Nop)))
		if start, _ := buf.Peek(sniffBytes); bytes.IndexByte(start, 0) >= 0 { // An error comes again below.
			yield(line{}, errBinary)
			return
		}
		for number := 1; err == nil; number++ {
			var text []byte
			text, err = buf.ReadSlice('\n')
			if len(text) > 0 && !yield(line{number, text, errors.Is(err, bufio.ErrBufferFull)}, nil) {
				return
			}
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = buf.ReadSlice('\n')
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(line{}, err)
		}
	}
}

// A contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
