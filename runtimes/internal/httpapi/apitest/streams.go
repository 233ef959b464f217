package apitest

import (
	"cmp"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// A Reply is a response, and what should be made of it.
type Reply struct {
	Body            string
	Text, Reasoning string
	Calls           []runtimes.ToolCall
	Stop            runtimes.StopReason // if not implied by Calls
}

// Calls returns tool calls from the ID, name and arguments of each.
func Calls(fields ...string) (calls []runtimes.ToolCall) {
	for ; len(fields) > 0; fields = fields[3:] {
		calls = append(calls, runtimes.ToolCall{ID: fields[0], Name: fields[1], Args: fields[2]})
	}
	return calls
}

// Replies reads each response a byte at a time.
func (a API) Replies(t *testing.T, replies map[string]Reply) {
	for name, want := range replies {
		t.Run(name, func(t *testing.T) {
			result, err := a.Call(t, Hello(), iotest.OneByteReader(strings.NewReader(want.Body)))
			if err != nil {
				t.Fatal(err)
			}
			if want.Calls != nil {
				want.Stop = runtimes.StopToolCalls
			}
			want.Stop = cmp.Or(want.Stop, runtimes.StopEnd)
			m := result.Message
			if diff := gocmp.Diff(want, Reply{want.Body, m.Content.String(), m.Reasoning, m.ToolCalls, result.Stop}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// A Fault is a response with the status 200, and the failure that should be made of it.
type Fault struct {
	Body      string
	Code      runtimes.FailureCode
	Retryable bool
	Says      string
}

// Faults reads each response.
func (a API) Faults(t *testing.T, faults map[string]Fault) {
	for name, want := range faults {
		t.Run(name, func(t *testing.T) {
			_, err := a.Read(t, want.Body)
			runtimetest.WantFailure(t, err, want.Code, want.Retryable, want.Says)
		})
	}
}

// Truncations checks that no part of a whole stream is a success.
func (a API) Truncations(t *testing.T, whole string) {
	whole = strings.TrimSpace(whole)
	if _, err := a.Read(t, whole); err != nil {
		t.Fatal(err)
	}
	for n := len("event"); n < len(whole); n++ { // less does not show that it is a stream
		_, err := a.Read(t, whole[:n])
		runtimetest.WantFailure(t, err, runtimes.ProviderUnavailable, true, "stopped before")
	}
}

// Filler is text for [API.Floods] to repeat.
var Filler = strings.Repeat("x", 256<<10)

// A Flood is a response that has a Start and then repeats itself without end.
type Flood struct{ Start, Repeat string }

type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

// Floods checks that each ends in a failure, and in bounded memory, as do those that are the same
// for every API.
func (a API) Floods(t *testing.T, floods map[string]Flood) {
	floods["10 MB line"] = Flood{Event(Quote(strings.Repeat("x", 10e6))), "\n"}
	floods["line"] = Flood{Repeat: Filler}
	floods["comments"] = Flood{Repeat: ":" + Filler + "\n"}
	floods["event"] = Flood{Repeat: "data: " + Filler + "\n"}
	floods["document"] = Flood{Repeat: "[" + Filler + "\n"}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := a.Call(t, Hello(), io.MultiReader(strings.NewReader(flood.Start), &endless{text: flood.Repeat}))
			runtime.ReadMemStats(&after)
			runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, false, "too large")
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<20 {
				t.Errorf("allocated %d MiB, garbage included", allocated>>20)
			}
		})
	}
}

// Fuzz checks that any response gives a failure, or a sound reply that can be sent back.
func (a API) Fuzz(f *testing.F, replies map[string]Reply, faults map[string]Fault, ok string) {
	for _, reply := range replies {
		f.Add(reply.Body)
	}
	for _, fault := range faults {
		f.Add(fault.Body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if result, err := a.Read(t, body); err == nil {
			next := Hello()
			next.Messages = append(next.Messages, result.Message)
			a.Send(t, next, ok)
		}
	})
}
