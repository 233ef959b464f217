package flow

import (
	"cmp"
	"errors"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Limits are what keeps a run from going on for ever. A zero field means its default.
type Limits struct {
	// Timeout is for the run's work. Waits that hold no worker do not count.
	Timeout time.Duration `json:"timeout,omitempty"`
	// TurnTimeout is for one reply or summary, with the retries that are made on the spot.
	TurnTimeout time.Duration `json:"turn_timeout,omitempty"`
	// StallTimeout is how long nothing at all may happen. A tool within its own timeout is no stall.
	StallTimeout time.Duration `json:"stall_timeout,omitempty"`
	// RetryFor is how long a provider's outage is waited out.
	RetryFor time.Duration `json:"retry_for,omitempty"`
	// ApprovalTimeout is how long a call may wait for a decision before it is denied.
	ApprovalTimeout time.Duration `json:"approval_timeout,omitempty"`
	// MaxFailures is for turns in a row in which most tool calls failed.
	MaxFailures int `json:"max_consecutive_failures,omitempty"`
	// MaxVetoes is for replies in a row that a verifier sent back.
	MaxVetoes int `json:"max_vetoes,omitempty"`
	// MaxRepeats is the number of identical tool calls in a row at which they count as a loop.
	MaxRepeats      int `json:"max_repeats,omitempty"`
	ToolConcurrency int `json:"tool_concurrency,omitempty"`
}

// DefaultLimits returns the limits of an agent that names none.
func DefaultLimits() Limits {
	return Limits{
		Timeout: time.Hour, TurnTimeout: 20 * time.Minute, StallTimeout: 15 * time.Minute, RetryFor: 10 * time.Minute,
		ApprovalTimeout: 7 * 24 * time.Hour, MaxFailures: 6, MaxVetoes: 10, MaxRepeats: 5, ToolConcurrency: 8,
	}
}

// Or fills the zero fields in from other.
func (l Limits) Or(other Limits) Limits {
	return Limits{
		Timeout: cmp.Or(l.Timeout, other.Timeout), TurnTimeout: cmp.Or(l.TurnTimeout, other.TurnTimeout),
		StallTimeout: cmp.Or(l.StallTimeout, other.StallTimeout), RetryFor: cmp.Or(l.RetryFor, other.RetryFor),
		ApprovalTimeout: cmp.Or(l.ApprovalTimeout, other.ApprovalTimeout),
		MaxFailures:     cmp.Or(l.MaxFailures, other.MaxFailures), MaxVetoes: cmp.Or(l.MaxVetoes, other.MaxVetoes),
		MaxRepeats: cmp.Or(l.MaxRepeats, other.MaxRepeats), ToolConcurrency: cmp.Or(l.ToolConcurrency, other.ToolConcurrency),
	}
}

// Compaction says when and how a conversation that outgrows its model's window is shortened.
type Compaction struct {
	Off bool `json:"off,omitempty"`
	// Threshold is the share of the window at which to compact. Zero means 0.8.
	Threshold float64 `json:"threshold,omitempty"`
	// Model, if set, writes the summaries in place of the agent's own.
	Model *runtimes.ModelRef `json:"model,omitempty"`
}

// A Duration is written as text, such as 90s.
type Duration time.Duration

// MarshalText writes the duration with its units.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a duration that is longer than zero.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return errors.New("must be a duration longer than zero, such as 90s or 5m")
	}
	*d = Duration(parsed)
	return nil
}
