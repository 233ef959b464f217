package cli

import (
	"bytes"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// Judge does what [Runtime.Stream] would, had the CLI written stdout, but runs nothing.
func Judge(r *Runtime, req *runtimes.Request, stdout []byte, exit process.Exit, emit func(runtimes.Delta)) (*runtimes.Result, *runtimes.Failure) {
	task, err := newTask(req, &r.profile)
	if err != nil {
		return nil, runtimes.AsFailure(err)
	}
	reply := &Reply{task: task, profile: &r.profile, emit: emit}
	for line := range bytes.Lines(stdout) {
		if exit.Stopped = reply.read(line) != nil; exit.Stopped {
			break
		}
	}
	return reply.judge(exit)
}

// LimitIn returns the failure for the limit that text tells of, or nil.
func LimitIn(text string, now time.Time) *runtimes.Failure {
	if hit, ok := findLimit(text, now); ok {
		return hit.failure("CLI")
	}
	return nil
}
