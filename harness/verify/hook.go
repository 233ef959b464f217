package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// DefaultHookTimeout is how long a hook's program may take if its config does not say.
const DefaultHookTimeout = 30 * time.Second

// The exit statuses with which a hook's program objects.
const exitVeto, exitHalt = 2, 3

// A Hook judges a run that is about to finish. After a takeover it may be asked again. Its error
// fails the run, since a hook that is broken has allowed nothing.
type Hook func(context.Context, Report) (Verdict, error)

// A Report is what a hook is told.
type Report struct {
	FinalText     string `json:"final_text"`
	Iterations    int    `json:"iterations"`
	ToolCallsMade int    `json:"tool_calls_made"`
	StopReason    string `json:"stop_reason"`
	// Call says whose run it is, and gives its workspace.
	Call tools.Call `json:"-"`
}

// Command makes a hook of a program, which runs as a tool's does and reads the report on stdin.
// It exits with 0 to allow, 2 to veto and 3 to halt, and gives its reason on stdout.
func Command(cfg tools.CommandConfig) Hook {
	cfg.Timeout = cmp.Or(cfg.Timeout, DefaultHookTimeout)
	program := tools.Command(cfg)
	return func(ctx context.Context, report Report) (verdict Verdict, err error) {
		if report.Call.Args, err = json.Marshal(report); err != nil {
			return Verdict{}, err
		}
		_, err = program.Invoke(ctx, report.Call)
		exit, exited := errors.AsType[*tools.ExitError](err)
		if !exited || exit.Status != exitVeto && exit.Status != exitHalt {
			return Verdict{}, err
		}
		verdict = Verdict{Veto, cmp.Or(exit.Stdout, exit.Stderr, cfg.Name+" gave no reason")}
		if exit.Status == exitHalt {
			verdict.Action = Halt
		}
		return verdict, nil
	}
}

// Hooks asks the named hooks, all at once. A halt overrules a broken hook, and that a veto.
func Hooks(ctx context.Context, hooks map[string]Hook, names []string, report Report) (verdict Verdict, err error) {
	type answer struct {
		Verdict
		err error
	}
	answers := iter.Mapper[string, answer]{MaxGoroutines: len(names)}.Map(names, func(name *string) (a answer) {
		if a.Verdict, a.err = hooks[*name](ctx, report); a.err != nil {
			a.err = flow.Errorf(flow.CodeStopHookFailed, "the stop hook %s failed: %v", *name, a.err)
		}
		return a
	})
	for _, a := range answers {
		switch err = cmp.Or(err, a.err); {
		case a.Action > verdict.Action:
			verdict = a.Verdict
		case a.Action == Veto && verdict.Action == Veto:
			verdict.Reason = fmt.Sprintf("%s\n%s", verdict.Reason, a.Reason)
		}
	}
	if verdict.Action == Halt {
		return verdict, nil
	}
	return verdict, err
}
