package conformance_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/conformance"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/runtimes/replay"
)

type declaring struct {
	runtimes.Runtime
	can runtimes.Capabilities
}

func (d declaring) Capabilities() runtimes.Capabilities { return d.can }

func wantFailed(t *testing.T, report conformance.Report, want string) {
	t.Helper()
	var failed []string
	for _, f := range report.Findings {
		if !f.Passed {
			failed = append(failed, f.Name)
		}
	}
	if strings.Join(failed, " ") != want || strings.Contains(fmt.Sprint(report), "PRIVATE") {
		t.Errorf("got %+v, want %q to fail and no content", report, want)
	}
}

func TestCheck(t *testing.T) {
	sound := func() *fake.Runtime { return fake.New(fake.Say("PRIVATE")) }
	for want, rt := range map[string]runtimes.Runtime{
		"":                            replay.NewRecorder(sound(), io.Discard),
		"invoke":                      fake.New(fake.Fail(runtimes.Failf("PRIVATE", "PRIVATE"))),
		"physical-batch-declaration":  declaring{sound(), runtimes.Capabilities{MaxBatchSize: 1}},
		"structured-tools-fidelity":   declaring{sound(), runtimes.Capabilities{FreeToolChoice: true}},
		"output-token-limit-fidelity": declaring{sound(), runtimes.Capabilities{OutputLimit: runtimes.Prompted}},
		"identity model-source shape": runtimes.Func(func(context.Context, *runtimes.Request, func(runtimes.Delta)) (*runtimes.Result, error) {
			return &runtimes.Result{}, nil
		}),
	} {
		wantFailed(t, conformance.Check(t.Context(), rt, "m1"), want)
	}
}

func TestCheckBatch(t *testing.T) {
	req := &runtimes.Request{Model: "PRIVATE"}
	probe := conformance.Probe{
		Requests: []*runtimes.Request{req, req, req}, Partial: true,
		Matches: func(i int, o runtimes.Outcome) bool { return (o.Failure != nil) == (i == 1) },
	}
	ok, limited := fake.Say("PRIVATE"), fake.Fail(runtimes.Failf(runtimes.RateLimited, "PRIVATE"))
	rt := fake.New(ok, limited, ok)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantFailed(t, conformance.CheckBatch(cancelled, rt, probe), "invoke-batch")
	wantFailed(t, conformance.CheckBatch(t.Context(), rt, conformance.Probe{}), "request-count")
	wantFailed(t, conformance.CheckBatch(t.Context(), rt, probe), "")
	if rt.Batches() != 1 {
		t.Errorf("made %d batches", rt.Batches())
	}
	wantFailed(t, conformance.CheckBatch(t.Context(), fake.New(ok, ok, ok), probe), "positional-correspondence partial-item-failure")
	wantFailed(t, conformance.CheckBatch(t.Context(), fake.New(ok, fake.Fail(runtimes.Failf("odd", "")), ok), probe), "typed-outcomes partial-item-failure")
	wantFailed(t, conformance.CheckBatch(t.Context(), replay.NewRecorder(rt, io.Discard), probe), "physical-batch-declaration")
}
