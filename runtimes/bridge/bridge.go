// Package bridge makes a runtime of any program that speaks our request and result as JSON, and so
// of any model that has a client in some language.
//
// The program is run once for each call. It reads one [runtimes.Request] on stdin, and writes lines
// on stdout: any number of deltas, and then a result or a failure.
//
//	{"delta": {"text": "Hel"}}
//	{"delta": {"text": "lo"}}
//	{"result": {"message": {"content": "Hello"}, "stop": "end"}}
//
//	{"failure": {"code": "rate_limited", "message": "slow down", "retryable": true, "retry_after_ms": 2000}}
package bridge

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// API is the runtime's name in a configuration.
const API = "process"

// A Runtime is a [runtimes.Runtime] that runs a program once for each call.
type Runtime struct {
	program    *process.Program
	structured runtimes.Fidelity
	// secrets are the values of the program's variables, the longest first.
	secrets []string
}

// New checks the configuration, which must have a command. It starts nothing. The program inherits
// no key: it gets those in cfg.Env.
func New(cfg process.Config) (*Runtime, error) {
	program, err := process.New(cfg, process.Profile{})
	if err != nil {
		return nil, err
	}
	rt := &Runtime{program: program, structured: runtimes.Native}
	if cfg.StructuredOutput == process.Prompted {
		rt.structured = runtimes.Prompted
	}
	rt.secrets = slices.SortedFunc(maps.Values(cfg.Env), func(a, b string) int { return len(b) - len(a) })
	return rt, nil
}

// Capabilities implements [runtimes.Runtime]. It declares what the protocol carries: a program must
// refuse or warn of what it cannot do. The limit is approximated, as we do not see what is sent.
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		OutputLimit:     runtimes.Approximated,
		StructuredTools: r.structured,
		FreeToolChoice:  true,
		Streaming:       true,
		Images:          true,
		Abort:           true,
		Usage:           true,
	}
}

// Probe reports whether the program exists. It is not run, for it knows only how to make a call.
func (r *Runtime) Probe(context.Context) error {
	_, err := r.program.Find()
	return err
}

// Stream implements [runtimes.Runtime]. It never calls [runtimes.Request.BeforeSend], for only the
// program knows the bytes that it sends.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	start := time.Now()
	if err := req.Check(); err != nil {
		return nil, err
	}
	input, err := json.Marshal(portable(req), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, runtimes.Failf(runtimes.InvalidRequest, "the request cannot be written as JSON; check the tool schemas and sampling settings")
	}
	x := &exchange{rt: r, req: req, emit: emit}
	exit, err := r.program.Run(ctx, &process.Call{Stdin: append(input, '\n'), Stdout: x.read})
	if err != nil {
		return nil, err
	}
	result, err := x.judge(exit)
	if err != nil {
		return nil, err
	}
	result.Latency = time.Since(start)
	return result, nil
}

// origin marks the opaque data that the program wrote for a model.
func origin(model string) string { return API + ":" + model }

// portable returns req without the opaque data that is meant for someone else.
func portable(req *runtimes.Request) *runtimes.Request {
	clone := *req
	clone.Messages = slices.Clone(req.Messages)
	for i := range clone.Messages {
		m := &clone.Messages[i]
		if m.Origin != origin(req.Model) {
			m.Opaque, m.ToolCalls = "", slices.Clone(m.ToolCalls)
			for j := range m.ToolCalls {
				m.ToolCalls[j].Opaque = ""
			}
		}
		m.Origin = ""
	}
	return &clone
}
