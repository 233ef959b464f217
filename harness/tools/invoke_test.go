package tools_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func invoke(ctx context.Context, run func(context.Context) (string, error)) (string, error) {
	tool := tools.Tool{Name: "t", Run: func(ctx context.Context, _ tools.Call) (string, error) { return run(ctx) }}
	return tool.Invoke(ctx, tools.Call{})
}

func TestTimeout(t *testing.T) {
	for name, tt := range map[string]struct {
		run  func(ctx context.Context) (string, error)
		want string
	}{
		"stops":           {run: func(ctx context.Context) (string, error) { <-ctx.Done(); return "half", ctx.Err() }},
		"ignores its ctx": {run: func(context.Context) (string, error) { time.Sleep(time.Hour); return "late", nil }},
		"finishes anyway": {want: "done", run: func(ctx context.Context) (string, error) {
			<-ctx.Done()
			time.Sleep(100 * time.Millisecond)
			return "done", nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				got, err := invoke(t.Context(), tt.run)
				if got != tt.want || errors.Is(err, tools.ErrInterrupted) != (tt.want == "") {
					t.Errorf("got %q, %v", got, err)
				}
				if err != nil {
					wantError(t, err, "timed out after 5m")
				}
				if over := time.Since(start) - tools.DefaultTimeout; over < 0 || over > time.Second {
					t.Errorf("returned %v after the timeout", over)
				}
				time.Sleep(time.Hour) // On the virtual clock, so that a tool left behind ends.
			})
		})
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the run was cancelled")
	_, err := invoke(ctx, func(ctx context.Context) (string, error) {
		cancel(cause)
		<-ctx.Done()
		panic("while stopping")
	})
	if _, panicked := errors.AsType[*tools.PanicError](err); !panicked || !errors.Is(err, tools.ErrInterrupted) || !errors.Is(err, cause) {
		t.Errorf("error = %v, want an interruption with its cause and the panic", err)
	}

	_, err = invoke(ctx, func(context.Context) (string, error) {
		t.Error("a tool started after its context had ended")
		return "", nil
	})
	if !errors.Is(err, tools.ErrInterrupted) {
		t.Errorf("error = %v", err)
	}
}

func TestAToolsOwnDeadlineIsNoInterruption(t *testing.T) {
	_, err := invoke(t.Context(), func(context.Context) (string, error) { return "", context.DeadlineExceeded })
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, tools.ErrInterrupted) {
		t.Errorf("error = %v", err)
	}
}

func TestPanic(t *testing.T) {
	_, err := invoke(t.Context(), func(context.Context) (string, error) { panic("boom\nand more") })
	panicked, ok := errors.AsType[*tools.PanicError](err)
	if !ok || err.Error() != "the tool panicked: boom" || !bytes.Contains(panicked.Stack, []byte("TestPanic")) {
		t.Errorf("error = %#v", err)
	}

	_, err = invoke(t.Context(), func(context.Context) (string, error) { runtime.Goexit(); return "", nil })
	wantError(t, err, "without a result")
}

func TestResultsAndErrorsAreBoundedUTF8(t *testing.T) {
	full := strings.Repeat("a", tools.MaxResultBytes)
	for _, tt := range []struct {
		text, prefix string
		cut          bool
	}{
		{"a\xffb", "a\uFFFDb", false},
		{full, "aaa", false},
		{full[100:] + strings.Repeat("世", 40), "aaa", true},
		{"a\xff" + full[2:], "a\uFFFDa", true}, // too long only once it is mended
	} {
		result, err := invoke(t.Context(), func(context.Context) (string, error) { return tt.text, nil })
		must(t, err)
		if !utf8.ValidString(result) || len(result) > tools.MaxResultBytes ||
			!strings.HasPrefix(result, tt.prefix) || strings.HasSuffix(result, "at most 32 MiB]") != tt.cut {
			t.Errorf("%.9q became %d bytes of %.9q", tt.text, len(result), result)
		}
	}

	cause := errors.New(full + "a")
	_, err := invoke(t.Context(), func(context.Context) (string, error) { return "", cause })
	if !errors.Is(err, cause) || len(err.Error()) != tools.MaxResultBytes {
		t.Errorf("an error is not cut as a result is: it has %d bytes", len(err.Error()))
	}
}
