package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// A Soak is the campaign's workload at a steady rate, with no faults but the provider's.
type Soak struct {
	Setup
	For       time.Duration `default:"10m" help:"How long."`
	Rate      int           `default:"15" help:"Runs a second."`
	Retention time.Duration `default:"30s" help:"The fleet's retention."`
}

const (
	samples = 120
	// A gauge is flat if it grows by no more than this share, plus its unit's slack.
	tolerance = 0.10
	megabyte  = 1e6
)

// A gauge is one thing that must stay flat.
type gauge struct {
	of, name string
	// slack is what it may vary by in any case: with the runs in flight, or as NATS frees a file at a time.
	slack float64
}

// Run soaks the fleet and reports on it.
func (s *Soak) Run(ctx context.Context, out io.Writer) error {
	runs := int(s.For.Seconds()) * s.Rate
	if runs < 1 {
		return errors.New("--for and --rate must come to at least one run")
	}
	s.retention = s.Retention
	return s.stage(ctx, newPlan(s.Seed, runs), func(f *fleet, c *clients) error {
		playing, giveUp := context.WithTimeout(ctx, s.For+patience)
		defer giveUp()
		var sessions sync.WaitGroup
		sessions.Go(func() {
			due := time.Now()
			for _, group := range c.plan.groups {
				sleep(playing, time.Until(due))
				sessions.Go(func() { c.play(playing, group) })
				due = due.Add(time.Duration(len(group)) * time.Second / time.Duration(s.Rate))
			}
		})
		readings, err := s.watch(playing, f, c.api)
		if err != nil {
			giveUp()
		}
		if sessions.Wait(); err != nil {
			return err
		}
		fmt.Fprintf(out, "%d runs in %s, with a retention of %s\n\n", runs, s.For, s.Retention)
		return errors.Join(judge(out, readings), c.allEnded(), errors.Join(c.wronged...))
	})
}

// allEnded makes sure that the fleet was not flat for having done nothing.
func (c *clients) allEnded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range slices.Concat(c.plan.groups...) {
		if told := c.told[s.name]; len(told) == 0 || told[0].Status == "failed" && s.onBusy != "reject" {
			return fmt.Errorf("run %s has failed or not ended: %+v", s.name, told)
		}
	}
	return nil
}

func (s *Soak) watch(ctx context.Context, f *fleet, a *api) (map[gauge][]float64, error) {
	readings := map[gauge][]float64{}
	note := func(g gauge, value float64) { readings[g] = append(readings[g], value) }
	ticker := time.NewTicker(s.For / samples)
	defer ticker.Stop()
	for range samples {
		<-ticker.C
		for _, m := range slices.Concat(f.nodes, f.coordinators, f.workers) {
			if err := f.measure(ctx, m, note); err != nil {
				return nil, fmt.Errorf("measure %s: %w", m.name, err)
			}
		}
		err := eventually(ctx, func() error {
			info, err := a.streamInfo(ctx)
			if err == nil {
				note(gauge{"stream", "messages", 500}, float64(info.State.Msgs))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return readings, nil
}

func (f *fleet) measure(ctx context.Context, m *member, note func(gauge, float64)) error {
	rss, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(m.process.cmd.Process.Pid)).Output()
	if err != nil {
		return err
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(rss)), 64)
	if err != nil {
		return err
	}
	note(gauge{m.name, "resident MB", 2}, kib*1024/megabyte)
	if size := diskUsage(filepath.Join(f.Dir, m.name)); size > 0 {
		note(gauge{m.name, "disk MB", 4}, size/megabyte)
	}
	if m.http == "" {
		return nil
	}
	page, err := m.get(ctx, "/metrics")
	goroutines, missing := metric(page, "go_goroutines")
	note(gauge{m.name, "goroutines", 10}, goroutines)
	// The collector's next goal follows the live heap, without the sawtooth of the garbage.
	goal, missingToo := metric(page, "go_memstats_next_gc_bytes")
	note(gauge{m.name, "heap goal MB", 1}, goal/megabyte)
	return errors.Join(err, missing, missingToo)
}

func metric(page, name string) (float64, error) {
	_, rest, _ := strings.Cut(page, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(value, 64)
}

// diskUsage passes over files that go while it looks.
func diskUsage(dir string) (bytes float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}

// judge takes the first third as the warm-up, and compares the medians of the other two.
func judge(out io.Writer, readings map[gauge][]float64) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\t\tfirst third\tsecond\tlast\t")
	var growing []string
	for _, g := range slices.SortedFunc(maps.Keys(readings), func(a, b gauge) int { return strings.Compare(a.name+a.of, b.name+b.of) }) {
		var medians [3]float64
		for i, n := 0, len(readings[g])/3; i < 3; i++ {
			medians[i] = slices.Sorted(slices.Values(readings[g][i*n : (i+1)*n]))[n/2]
		}
		finding := "flat"
		if medians[2] > medians[1]*(1+tolerance)+g.slack {
			finding, growing = "GROWS", append(growing, g.of+" "+g.name)
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.1f\t%s\n", g.name, g.of, medians[0], medians[1], medians[2], finding)
	}
	if err := table.Flush(); err != nil || len(growing) == 0 {
		return err
	}
	return fmt.Errorf("not flat: %s", strings.Join(growing, ", "))
}
