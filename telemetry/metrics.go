package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/metric"
)

// Metrics counts what one process does. Each thing is counted by one process only, so sums over the
// fleet are right. No label may be text that a caller, a model or a provider chose.
type Metrics struct {
	meter                                                metric.Meter
	accepted, refused, ended, takeovers, tools, findings *instrument[int64]
	waited, took                                         *instrument[float64]
	callMetrics
}

// NewMetrics returns metrics that go to provider.
func NewMetrics(provider metric.MeterProvider) (*Metrics, error) {
	mk := &maker{meter: provider.Meter(scope)}
	upToHours := geometric(0.01, 2, 21)
	m := &Metrics{
		meter:     mk.meter,
		accepted:  mk.counter("flowfleet.runs.accepted", "Runs stored, subagents included", "tenant"),
		refused:   mk.counter("flowfleet.requests.refused", "Calls to the API that were refused", "code"),
		ended:     mk.counter("flowfleet.runs.ended", "Outcomes stored", "tenant", "status", "reason"),
		takeovers: mk.counter("flowfleet.takeovers", "Runs taken over from a lost worker"),
		tools:     mk.counter("flowfleet.tool.calls", "Tool calls that got a result", "tenant", "outcome"),
		findings:  mk.counter("flowfleet.guardrail.findings", "Texts that a guardrail masked or blocked", "tenant", "surface", "action"),
		waited:    mk.histogram("flowfleet.run.queue_time", "s", "From a run's acceptance to its first claim", upToHours, "pool"),
		took:      mk.histogram("flowfleet.run.duration", "s", "From a run's acceptance to its outcome", upToHours, "agent", "status"),

		callMetrics: newCallMetrics(mk),
	}
	return m, mk.err
}

// Accepted counts a new run.
func (m *Metrics) Accepted(ctx context.Context, tenant string) {
	m.accepted.record(ctx, 1, labels{tenant})
}

// Refused counts a refusal. It has no tenant, since a caller can make up any number of those.
func (m *Metrics) Refused(ctx context.Context, code string) { m.refused.record(ctx, 1, labels{code}) }

// Began notes how long a run waited for its first worker.
func (m *Metrics) Began(ctx context.Context, pool string, waited time.Duration) {
	m.waited.record(ctx, seconds(waited), labels{pool})
}

// An Outcome is how a run ended.
type Outcome struct {
	Tenant, Agent, Status, Reason string
	// Took includes the run's waits.
	Took time.Duration
}

// Ended counts an outcome.
func (m *Metrics) Ended(ctx context.Context, o Outcome) {
	m.ended.record(ctx, 1, labels{o.Tenant, o.Status, o.Reason})
	m.took.record(ctx, seconds(o.Took), labels{o.Agent, o.Status})
}

// TookOver counts a takeover.
func (m *Metrics) TookOver(ctx context.Context) { m.takeovers.record(ctx, 1, labels{}) }

// ToolEnded counts a tool's result. It has no name, since models and tenants make those up.
func (m *Metrics) ToolEnded(ctx context.Context, tenant string, failed, unknown bool) {
	outcome := "ok"
	if unknown {
		outcome = "unknown"
	} else if failed {
		outcome = "error"
	}
	m.tools.record(ctx, 1, labels{tenant, outcome})
}

// Found counts a match of a guardrail.
func (m *Metrics) Found(ctx context.Context, tenant, surface string, blocked bool) {
	action := "masked"
	if blocked {
		action = "blocked"
	}
	m.findings.record(ctx, 1, labels{tenant, surface, action})
}

// seconds allows for a duration that was taken between two machines' clocks.
func seconds(d time.Duration) float64 { return max(d, 0).Seconds() }
