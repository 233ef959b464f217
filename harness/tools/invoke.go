package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// DefaultTimeout is how long a call may take if its tool does not say.
const DefaultTimeout = 5 * time.Minute

// stopGrace is how long a tool has to return once its context has ended.
const stopGrace = 500 * time.Millisecond

// ErrInterrupted marks a call that its timeout or its context cut short. Whether it had its effect
// is unknown.
var ErrInterrupted = errors.New("interrupted")

// A PanicError is a panic in a tool. Its text is for the model, and its stack for the log.
type PanicError struct {
	Value any
	Stack []byte
}

// Error returns one line, without the stack.
func (e *PanicError) Error() string {
	line, _, _ := strings.Cut(fmt.Sprint(e.Value), "\n")
	return "the tool panicked: " + abridge(line, maxReasonBytes)
}

// Invoke runs the tool within its timeout. The result, and an error's text, are valid UTF-8 of at
// most [MaxResultBytes]. A panic comes back as a [*PanicError].
//
// When ctx or the timeout ends, the tool has a moment to return, and keeps its result if it
// succeeds. Otherwise the error matches [ErrInterrupted], and a tool that is still running is
// left behind.
func (t *Tool) Invoke(ctx context.Context, call Call) (string, error) {
	if ctx.Err() != nil {
		return "", t.interrupted(ctx)
	}
	if call.Sandbox == nil {
		call.Sandbox = sandbox.Empty()
	}
	call.Images, call.Ledger = cmp.Or(call.Images, new(Images)), cmp.Or(call.Ledger, new(Ledger))
	runCtx, cancel := context.WithTimeout(ctx, t.timeout())
	defer cancel()
	done := make(chan result, 1)
	go t.run(runCtx, call, done)

	var res result
	select {
	case res = <-done:
	case <-runCtx.Done():
		select {
		case res = <-done:
		case <-time.After(stopGrace):
			return "", t.interrupted(ctx)
		}
	}
	if res.err != nil && res.late {
		// The tool's own error stays in the chain, so that a panic still reaches the log.
		interrupted := t.interrupted(ctx)
		text := interrupted.Error()
		if output, ok := errors.AsType[partialOutput](res.err); ok {
			text = clip(text + ", " + output.Error())
		}
		return "", &restated{text, errors.Join(interrupted, res.err)}
	}
	return res.text, res.err
}

// A partialOutput is what a tool had printed when it was interrupted.
type partialOutput string

func (o partialOutput) Error() string { return "having printed:\n" + string(o) + "\n[end of output]" }

type result struct {
	text string
	err  error
	// late means that the context had ended by the time that the tool returned.
	late bool
}

// run sends exactly one result, however Run ends.
func (t *Tool) run(ctx context.Context, call Call, done chan<- result) {
	res := result{err: errGoexit}
	defer func() {
		res.late = ctx.Err() != nil
		done <- res
	}()
	recovered := panics.Try(func() {
		if text, err := t.Run(ctx, call); err != nil {
			res.err = clipError(err)
		} else {
			res = result{text: clip(text)}
		}
	})
	if recovered != nil {
		res.err = clipError(&PanicError{Value: recovered.Value, Stack: recovered.Stack})
	}
}

var errGoexit = errors.New("the tool ended without a result")

func (t *Tool) timeout() time.Duration { return cmp.Or(t.Timeout, DefaultTimeout) }

// interrupted blames the caller's context if that has ended, and else the timeout.
func (t *Tool) interrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s was %w: %w", t.Name, ErrInterrupted, context.Cause(ctx))
	}
	return fmt.Errorf("%s was %w: it timed out after %v", t.Name, ErrInterrupted, t.timeout())
}

func clipError(err error) error {
	text := err.Error()
	if clipped := clip(text); clipped != text {
		return &restated{clipped, err}
	}
	return err
}

// restated is an error in other words.
type restated struct {
	text string
	err  error
}

func (r *restated) Error() string { return r.text }
func (r *restated) Unwrap() error { return r.err }
