package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

// A standing is what was last heard of a line that is not done. The zero one has just been accepted.
type standing struct {
	runID      string
	status     flow.Status
	waitingFor flow.WaitKind
	// heldBy is the refusal that is being waited out.
	heldBy flow.Code
}

func (s standing) String() string {
	switch {
	case s.heldBy != "":
		return "held back by " + string(s.heldBy)
	case s.waitingFor != "":
		return "waiting for " + string(s.waitingFor)
	}
	return cmp.Or(string(s.status), "submitted")
}

// A tally counts a batch's lines, and words its progress and summary.
type tally struct {
	started time.Time
	open    map[int]standing
	reasons map[string]int

	total, done, unsuccessful, failed, reused, tokens int
	cost                                              flow.Cost
}

func newTally(total int) tally {
	return tally{started: time.Now(), total: total, open: map[int]standing{}, reasons: map[string]int{}}
}

func (t *tally) add(line int, reason string, successful bool) {
	delete(t.open, line)
	t.reasons[reason]++
	t.done++
	if !successful {
		t.unsuccessful++
	}
}

func (t *tally) addOutcome(line int, outcome *flow.Outcome, reused bool) {
	reason := string(outcome.Status)
	if outcome.Error != nil {
		reason += ": " + string(outcome.Error.Code)
	} else if outcome.Status == flow.StatusStopped {
		reason += ": " + string(outcome.TerminateReason.Kind)
	}
	t.add(line, reason, outcome.Status == flow.StatusCompleted)
	if outcome.Status == flow.StatusFailed {
		t.failed++
	}
	if reused {
		t.reused++
	}
	t.tokens += outcome.TotalTokens
	if outcome.EstimatedCost != nil {
		t.cost = t.cost.Plus(*outcome.EstimatedCost)
	}
}

func (t *tally) count() string {
	if t.total == 0 {
		return fmt.Sprintf("%d done", t.done)
	}
	return fmt.Sprintf("%d/%d done", t.done, t.total)
}

// progress returns a line such as "40/100 done, 2 waiting for approval, 30 running".
func (t *tally) progress() string {
	parts := []string{t.count()}
	if t.unsuccessful > 0 {
		parts[0] += fmt.Sprintf(" (%d not completed)", t.unsuccessful)
	}
	open := map[string]int{}
	for _, s := range t.open {
		open[s.String()]++
	}
	// Backwards, the waiting come first, where a narrow terminal still shows them.
	for _, state := range slices.Backward(slices.Sorted(maps.Keys(open))) {
		parts = append(parts, fmt.Sprint(open[state], " ", state))
	}
	return strings.Join(parts, ", ")
}

// bar returns the progress as a line that is too short to wrap on a terminal of that width.
func (t *tally) bar(width int) string {
	const cells = 20
	line := t.progress()
	if t.total > 0 {
		full := min(cells, cells*t.done/t.total)
		line = strings.Repeat("█", full) + strings.Repeat("░", cells-full) + " " + line
	}
	return cli.OneLine(line, max(width, 2)-1)
}

func (t *tally) summary() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s in %s, %d tokens", t.count(), time.Since(t.started).Round(100*time.Millisecond), t.tokens)
	switch t.cost.Status {
	case flow.CostComplete:
		fmt.Fprintf(&b, ", $%.6f", t.cost.USD)
	case flow.CostPartial:
		fmt.Fprintf(&b, ", at least $%.6f", t.cost.USD)
	default:
	}
	b.WriteByte('\n')
	for _, reason := range slices.Sorted(maps.Keys(t.reasons)) {
		fmt.Fprintf(&b, "%8d %s\n", t.reasons[reason], cli.Printable(reason))
	}
	if t.reused > 0 {
		fmt.Fprintf(&b, "%d had been submitted before, and did not run again\n", t.reused)
	}
	if t.failed > 0 {
		b.WriteString("to run the failed ones again, use --retry-failed\n")
	}
	return b.String()
}
