package runtimetest_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/runtimes/replay"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

var failures = map[runtimetest.Fault]*runtimes.Failure{
	runtimetest.Unauthorized: {Code: runtimes.AuthenticationFailed},
	runtimetest.RateLimited:  {Code: runtimes.RateLimited, Retryable: true},
	runtimetest.Unavailable:  {Code: runtimes.ProviderUnavailable, Retryable: true},
	runtimetest.CutShort:     {Code: runtimes.ProviderUnavailable, Retryable: true},
	runtimetest.Overflow:     {Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow},
}

// A tape records a call to the fake, and answers by replaying it, so one run covers all three.
type tape struct {
	*replay.Recorder
	t         *testing.T
	recording *strings.Builder
	hangs     bool
}

func (p tape) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	if p.hangs {
		<-ctx.Done()
	}
	_, _ = runtimes.Invoke(ctx, p.Recorder, req) // the replay tells what came of it
	path := filepath.Join(p.t.TempDir(), "calls.jsonl")
	if err := os.WriteFile(path, []byte(p.recording.String()), 0o600); err != nil {
		return nil, err
	}
	rt, err := replay.Open(path)
	if err != nil {
		return nil, err
	}
	return rt.Stream(ctx, req, emit)
}

func TestFakeRecorderAndReplay(t *testing.T) {
	runtimetest.Run(t, func(t *testing.T, script runtimetest.Script) (runtimes.Runtime, func() string) {
		step := fake.Say(script.Text)
		if script.Call.Name != "" {
			step = fake.Calls(script.Call)
		}
		step.Result.Usage = script.Usage
		if failure := failures[script.Fault]; failure != nil {
			step.Err = failure
		}
		recording := new(strings.Builder)
		return tape{replay.NewRecorder(fake.New(step), recording), t, recording, script.Fault == runtimetest.Hang}, recording.String
	})
}
