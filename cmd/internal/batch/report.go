package batch

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	barEvery, logEvery = 100 * time.Millisecond, 5 * time.Second
	// eraseLine returns to the start of a terminal's line and clears it.
	eraseLine = "\r\x1b[K"
	// maxNotice is the most characters of a notice, which may quote a line or a provider.
	maxNotice = 400
)

// A Display says where and how a batch is shown.
type Display struct {
	// Outcomes gets one JSON line for each run. Progress gets what is meant for a person.
	Outcomes, Progress io.Writer
	// Refusals adds a JSON line to Outcomes for each line that was refused.
	Refusals bool
	// Width returns the columns of the terminal that Progress is. It is nil if that is no terminal.
	Width func() int
	// Total is the number of requests, or 0 if that is not known.
	Total int
}

// A Report shows a batch as it goes. It is safe for concurrent use.
type Report struct {
	display Display

	mu sync.Mutex
	tally
	// shown is the bar that is on the screen or, without a terminal, the last progress logged.
	shown  string
	timer  *time.Timer
	closed bool
	// toldOfBudget keeps a cause that all runs share from being told for each.
	toldOfBudget bool
}

// NewReport starts to show progress, until [Report.Close].
func NewReport(display Display) *Report {
	r := &Report{display: display, tally: newTally(display.Total)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(barEvery, r.tick)
	return r
}

func (r *Report) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
	case r.display.Width != nil:
		r.shown = r.bar(r.display.Width())
		fmt.Fprint(r.display.Progress, eraseLine+r.shown)
		r.timer.Reset(barEvery)
	default:
		if now := r.progress(); now != r.shown {
			r.shown = now
			fmt.Fprintln(r.display.Progress, now)
		}
		r.timer.Reset(logEvery)
	}
}

// Close prints the summary, and reports whether every line that was dealt with completed. Nothing
// is written after it.
func (r *Report) Close() (completed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	r.eraseBar()
	if r.done > 0 {
		fmt.Fprint(r.display.Progress, r.summary())
	}
	r.closed = true
	return r.unsuccessful == 0
}

func (r *Report) stands(line int, now standing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.open[line]
	r.open[line] = now
	switch {
	case now.waitingFor == flow.WaitApproval && now != before:
		r.notice(line, "run %s is %s", now.runID, now)
	case now.waitingFor == flow.WaitBudget && !r.toldOfBudget:
		r.toldOfBudget = true
		r.notice(line, "run %s is %s; such runs go on when the tenant's budget has room, as fleet usage shows", now.runID, now)
	}
}

func (r *Report) outcome(line int, outcome *flow.Outcome, reused bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addOutcome(line, outcome, reused)
	if outcome.Error != nil {
		r.notice(line, "run %s %s: %v", outcome.RunID, outcome.Status, outcome.Error)
	}
	return r.print(struct {
		Line int `json:"line"`
		*flow.Outcome
	}{line, outcome})
}

func (r *Report) refusal(line int, refusal *flow.Error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(line, "refused: "+string(refusal.Code), false)
	r.notice(line, "%v", refusal)
	if !r.display.Refusals {
		return nil
	}
	return r.print(struct {
		Line int `json:"line"`
		flow.Refusal
	}{line, flow.Refusal{Error: refusal}})
}

func (r *Report) repeat(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(j.line, "skipped: repeated run_id", true)
	r.notice(j.line, "skipped, since run %s is also on line %d", j.request.RunID, j.repeats)
}

// print writes a line in one piece, so that an interrupt leaves none half written.
func (r *Report) print(result any) error {
	data, err := codec.JSON.Marshal(result)
	if err != nil || r.closed {
		return err
	}
	r.eraseBar()
	_, err = r.display.Outcomes.Write(append(data, '\n'))
	return err
}

func (r *Report) notice(line int, format string, args ...any) {
	if !r.closed {
		r.eraseBar()
		fmt.Fprintf(r.display.Progress, "line %d: %s\n", line, cli.OneLine(fmt.Sprintf(format, args...), maxNotice))
	}
}

func (r *Report) eraseBar() {
	if r.display.Width != nil && r.shown != "" {
		fmt.Fprint(r.display.Progress, eraseLine)
		r.shown = ""
	}
}
