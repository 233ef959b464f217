package process

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// The limits on a program's output. Only one line of each stream is held at a time.
const (
	MaxLineBytes = 8 << 20
	// MaxOutputBytes is for stdout and stderr together. It allows for the few hundred bytes in
	// which a program may wrap each fragment of a long reply.
	MaxOutputBytes = 32 << 20
)

const (
	// pipeGrace is how long a silent pipe is read once the process group has gone. Only a process
	// that left the group can keep it open.
	pipeGrace = time.Second
	// excerptBytes is how much is kept of each end of stderr.
	excerptBytes = 16 << 10
)

var errTooMuch = errors.New("too much output")

// output is a program's stdout and stderr. The pipes are our own because those of exec.Cmd lose
// what is unread when the program exits.
type output struct {
	stdout, stderr *pipe
	bytes          atomic.Int64
	draining       atomic.Bool
}

type pipe struct {
	r, w *os.File
	of   *output
}

func newOutput() (_ *output, err error) {
	out := &output{}
	out.stdout, out.stderr = &pipe{of: out}, &pipe{of: out}
	for _, p := range out.pipes() {
		if p.r, p.w, err = os.Pipe(); err != nil {
			out.close()
			return nil, err
		}
	}
	return out, nil
}

func (o *output) pipes() []*pipe { return []*pipe{o.stdout, o.stderr} }

// drain lets the readers come to an end.
func (o *output) drain() {
	o.draining.Store(true)
	for _, p := range o.pipes() {
		_ = p.w.Close()
		p.allowGrace()
	}
}

func (o *output) close() {
	for _, p := range o.pipes() {
		_, _ = p.r.Close(), p.w.Close()
	}
}

func (p *pipe) allowGrace() { _ = p.r.SetReadDeadline(time.Now().Add(pipeGrace)) }

func (p *pipe) Read(b []byte) (int, error) {
	if p.of.draining.Load() {
		p.allowGrace() // Time spent on the last line does not count.
	}
	n, err := p.r.Read(b)
	switch {
	case p.of.bytes.Add(int64(n)) > MaxOutputBytes:
		return 0, errTooMuch
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, io.EOF
	}
	return n, err
}

// lines passes each line that is not blank to f, which may be nil.
func (p *pipe) lines(f func(line []byte) error) error {
	scanner := bufio.NewScanner(p)
	scanner.Buffer(nil, MaxLineBytes)
	for scanner.Scan() && scanner.Err() == nil { // After an error, the last line is only part of one.
		if line := bytes.TrimSpace(scanner.Bytes()); len(line) > 0 && f != nil {
			if err := f(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return errTooMuch
	}
	return scanner.Err()
}

// An excerpt keeps both ends of a text.
type excerpt struct{ head, tail []byte }

func (e *excerpt) add(line []byte) {
	for _, text := range [][]byte{line, {'\n'}} {
		n := min(len(text), excerptBytes-len(e.head))
		e.head, e.tail = append(e.head, text[:n]...), append(e.tail, ending(text[n:])...)
	}
	if len(e.tail) > 2*excerptBytes { // Not every time, or each short line would cost a copy.
		e.tail = append(e.tail[:0], ending(e.tail)...)
	}
}

func (e *excerpt) String() string { return string(e.head) + string(ending(e.tail)) }

func ending(text []byte) []byte { return text[max(0, len(text)-excerptBytes):] }
