package clients_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

// examples starts each of the clients in examples/ with a prompt.
var examples = map[string]func(*testing.T, *rig.Fleet, string) *rig.Process{"python": python, "node": node}

func python(t *testing.T, fleet *rig.Fleet, prompt string) *rig.Process {
	t.Helper()
	return rig.Command{
		Path: rig.Tool(t, "python/bin/python"),
		Args: []string{rig.Path(t, "examples/python/ask.py"), prompt},
		Env:  []string{"NATS_URL=" + fleet.URL},
	}.Start(t)
}

func node(t *testing.T, fleet *rig.Fleet, prompt string) *rig.Process {
	t.Helper()
	return rig.Command{
		Path: rig.Tool(t, "node/node"),
		Args: []string{"--preserve-symlinks-main", rig.Tool(t, "node/ask.mjs"), prompt}, // a link to the example
		Env:  []string{"NATS_URL=" + fleet.URL},
	}.Start(t)
}

func TestExampleStreamsTheAnswer(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			const prompt = `Say "grüß dich" 👋`
			seen := make(chan struct{})
			fleet := startFleet(t, func(ctx context.Context, call *scripted.Call) {
				if got, _ := call.Turn(); got != prompt {
					t.Errorf("the model was asked %q, want %q", got, prompt)
				}
				call.Write(opening)
				call.Write(middle)
				pause(ctx, seen)
				call.Say(ending)
			})

			client := ask(t, fleet, prompt)
			awaitDraft(t, client, opening+middle)
			close(seen)
			wantSuccess(t, client.Wait(), answer+"\n")
		})
	}
}

func TestExampleFollowsAToolCall(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			fleet := startFleet(t, func(ctx context.Context, call *scripted.Call) {
				if _, results := call.Turn(); len(results) > 0 {
					greet(ctx, call)
					return
				}
				call.Write("One moment.")
				call.Use("note", `{"text":"greet"}`)
			})
			wantSuccess(t, ask(t, fleet, "Hello").Wait(), "One moment.\n"+answer+"\n")
		})
	}
}

func TestExampleDropsAReplyThatBrokeOff(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			seen := make(chan struct{})
			fleet := startFleet(t, falseStart(seen))

			client := ask(t, fleet, "Hello")
			awaitDraft(t, client, "Well,")
			close(seen)
			wantSuccess(t, client.Wait(), "Well, [dropped]\n"+answer+"\n")
		})
	}
}

func TestExampleDropsTheReplyOfADeadWorker(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			fleet := startFleet(t, falseStart(nil))

			client := ask(t, fleet, "Hello")
			awaitDraft(t, client, "Well,")
			fleet.Worker.Kill()
			fleet.StartWorker()
			wantSuccess(t, client.Wait(), "Well, [dropped]\n"+answer+"\n")
		})
	}
}

func TestExampleFindsAnOutcomeThatItMissed(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			disconnected := make(chan struct{})
			fleet := startFleet(t, func(ctx context.Context, call *scripted.Call) {
				call.Write(opening)
				pause(ctx, disconnected)
				call.Say(middle + ending)
			})

			client := ask(t, fleet, "Hello")
			awaitDraft(t, client, opening)
			client.Signal(syscall.SIGSTOP) // so that it cannot reconnect in time
			fleet.Coordinator.Kill()
			fleet.StartCoordinator()
			close(disconnected)
			awaitAnyOutcome(t, fleet)
			client.Signal(syscall.SIGCONT)

			result := client.Wait()
			wantCode(t, result, 0)
			wantAnswer(t, rig.Decode[flow.Outcome](t, result.Stdout))
		})
	}
}

func TestExampleReportsARefusal(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			result := ask(t, startFleet(t, greet), " ").Wait()
			wantCode(t, result, 1)
			if !strings.HasPrefix(result.Stderr, "refused: invalid_request: input is empty") || result.Stdout != "" {
				t.Errorf("got %+v, want only the refusal", result)
			}
		})
	}
}

func TestExampleFailsUnlessTheRunCompleted(t *testing.T) {
	for name, ask := range examples {
		t.Run(name, func(t *testing.T) {
			fleet := startFleet(t, func(_ context.Context, call *scripted.Call) {
				if prompt, _ := call.Turn(); prompt == string(flow.StatusFailed) {
					call.Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key")
					return
				}
				call.Write(opening)
				call.Finish("length")
			})
			for _, status := range []flow.Status{flow.StatusFailed, flow.StatusStopped} {
				result := ask(t, fleet, string(status)).Wait()
				wantCode(t, result, 1)
				if got := rig.Decode[flow.Outcome](t, result.Stdout).Status; got != status {
					t.Errorf("the run is %s, want %s", got, status)
				}
			}
		})
	}
}

// falseStart is a model whose first reply stalls, and breaks off when told to.
func falseStart(breakOff <-chan struct{}) func(context.Context, *scripted.Call) {
	var calls atomic.Int32
	return func(ctx context.Context, call *scripted.Call) {
		if calls.Add(1) > 1 {
			greet(ctx, call)
			return
		}
		call.Write("Well,")
		pause(ctx, breakOff)
	}
}

func pause(ctx context.Context, until <-chan struct{}) {
	select {
	case <-until:
	case <-ctx.Done():
	}
}

func awaitDraft(t *testing.T, client *rig.Process, draft string) {
	t.Helper()
	client.Await("show "+draft, func() bool { return client.Stderr() == draft })
}

func awaitAnyOutcome(t *testing.T, fleet *rig.Fleet) {
	t.Helper()
	nc := fleet.Connect()
	fleet.Worker.Await("finish a run", func() bool {
		reply, err := nc.Request("fleet.api.default.outcomes", []byte("{}"), rig.Patience)
		return err == nil && len(rig.Decode[flow.OutcomesPage](t, reply.Data).Outcomes) > 0
	})
}

func wantSuccess(t *testing.T, result rig.Result, streamed string) {
	t.Helper()
	wantCode(t, result, 0)
	wantAnswer(t, rig.Decode[flow.Outcome](t, result.Stdout))
	if result.Stderr != streamed {
		t.Errorf("streamed %q, want %q", result.Stderr, streamed)
	}
}
