package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"
)

// A Campaign is a workload under faults.
type Campaign struct {
	Setup
	Runs     int           `default:"10000" help:"How many runs to submit. Their subagents come on top."`
	Faults   int           `default:"200" help:"The least number of faults. The runs are spread over them."`
	Only     []string      `placeholder:"KIND" help:"Inject only these kinds of fault, such as kill-leader."`
	Pause    time.Duration `default:"1500ms" help:"The mean time between two faults of a series."`
	Clients  int           `default:"128" help:"How many sessions are under way at once."`
	Unfenced bool          `help:"Strip the fence from appends to journals, and succeed only if the checker notices."`
}

// Validate is called by the parser of the command line.
func (c *Campaign) Validate() error {
	for _, name := range c.Only {
		if !slices.ContainsFunc(kinds, func(k kind) bool { return k.String() == name }) {
			return fmt.Errorf("--only: there is no fault %q; the kinds are %v", name, kinds)
		}
	}
	if c.Runs < 1 || c.Clients < 1 || c.Workers < 1 {
		return errors.New("--runs, --clients and --workers must be at least 1")
	}
	return nil
}

// Run conducts the campaign and reports on it.
func (c *Campaign) Run(ctx context.Context, out io.Writer) error {
	c.unfenced = c.Unfenced
	return c.stage(ctx, newPlan(c.Seed, c.Runs), func(f *fleet, cl *clients) error {
		e, err := c.conduct(ctx, f, cl, out)
		if err != nil {
			return err
		}
		v := examine(e)
		v.print(out)
		switch broken := v.broken(); {
		case c.Unfenced && !slices.Contains(broken, overlappingSessions):
			return errors.New("the checker did not notice that the fence was gone")
		case !c.Unfenced && len(broken) > 0:
			return errBroken
		}
		return nil
	})
}

func (c *Campaign) conduct(ctx context.Context, f *fleet, cl *clients, out io.Writer) (*evidence, error) {
	log, err := os.Create(filepath.Join(f.Dir, "faults.log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	n := &nemesis{fleet: f, api: cl.api, log: log, injected: map[string]int{}, afflictions: map[string][]affliction{}}
	all := n.series(c.Only, c.Pause)
	if len(all) == 0 {
		return nil, errors.New("none of those faults can befall this fleet")
	}

	began := time.Now()
	playing, giveUp := context.WithCancel(ctx)
	defer giveUp()
	calm, relent := context.WithCancel(playing)
	defer relent()
	var faults sync.WaitGroup
	stuck := make([]error, len(all))
	for i, s := range all {
		faults.Go(func() {
			if stuck[i] = n.run(playing, calm, s, rand.New(rand.NewPCG(c.Seed, uint64(i+1)))); stuck[i] != nil {
				relent()
			}
		})
	}

	// The clients give up once the fleet has ended no run for longer than any fault can explain.
	limit := patience
	if c.Unfenced { // it is expected to stall
		limit /= 4
	}
	stalled := time.AfterFunc(limit, giveUp)
	defer stalled.Stop()
	sessions, groups := pool.New().WithMaxGoroutines(c.Clients), cl.plan.groups
	for i, group := range groups {
		for n.soFar() < (i+1)*c.Faults/len(groups) && sleep(calm, 10*time.Millisecond) {
			stalled.Reset(limit)
		}
		sessions.Go(func() {
			cl.play(playing, group)
			stalled.Reset(limit)
		})
		if (i+1)%500 == 0 {
			fmt.Fprintf(out, "%s: up to run %s, %d faults\n", time.Since(began).Round(time.Second), group[0].name, n.soFar())
		}
	}
	relent()
	faults.Wait()
	sessions.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	slices.Sort(cl.waits)
	fmt.Fprintf(out, "\nseed %d: %d runs and %d faults in %s\n", c.Seed, c.Runs, n.total, time.Since(began).Round(time.Second))
	if runs := len(cl.waits); runs > 0 {
		fmt.Fprintf(out, "a run took %.1f s at the median, %.1f s at the 99th percentile and %.1f s at most\n",
			cl.waits[runs/2].Seconds(), cl.waits[runs*99/100].Seconds(), cl.waits[runs-1].Seconds())
	}
	printTally(out, n.injected)
	return gather(ctx, f, cl, n, errors.Join(stuck...))
}

var errBroken = errors.New("the fleet broke its promises")

func gather(ctx context.Context, f *fleet, cl *clients, n *nemesis, stuck error) (*evidence, error) {
	e := &evidence{plan: cl.plan, processOf: f.workerIDs(), afflictions: n.afflictions}
	inquiring, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	err := e.inquire(inquiring, cl.api)
	if e.crashed = f.crashed(); stuck != nil {
		e.crashed = append(e.crashed, stuck.Error())
	}
	cl.note(func() {
		e.accepted, e.approved, e.told, e.wronged = cl.accepted, cl.approved, maps.Clone(cl.told), append(e.wronged, cl.wronged...)
	})
	f.world.mu.Lock()
	defer f.world.mu.Unlock()
	e.visits = maps.Clone(f.world.visits)
	return e, err
}

func (v *verdict) broken() []count {
	return slices.DeleteFunc(slices.Clone(counts), func(c count) bool { return len(v.violations[c]) == 0 })
}

func (v *verdict) print(out io.Writer) {
	const examples = 8
	printTally(out, v.seen)
	fmt.Fprintln(out)
	for _, c := range counts {
		found := v.violations[c]
		fmt.Fprintf(out, "%7d  %s\n", len(found), c)
		for _, example := range found[:min(len(found), examples)] {
			fmt.Fprintf(out, "           %s\n", example)
		}
	}
}

func printTally(out io.Writer, tally map[string]int) {
	fmt.Fprintln(out)
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		fmt.Fprintf(out, "%7d  %s\n", tally[name], name)
	}
}
