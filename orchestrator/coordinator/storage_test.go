package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/runtimes"
)

// openCoordinator returns one that has not connected, but lets submits in.
func openCoordinator(t *testing.T) *Coordinator {
	t.Helper()
	c, err := New(Config{Log: slog.New(slog.DiscardHandler)})
	check.OK(t, err)
	c.intake.open()
	return c
}

// timedEntry returns how long a submit waits to be let in or refused.
func timedEntry(ctx context.Context, c *Coordinator) (time.Duration, error) {
	began := time.Now()
	err := c.intake.enter(ctx)
	return time.Since(began), err
}

func TestSubmitsAreSlowedWhileExpiryLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const retention, ms = time.Minute, time.Millisecond
		c, finished := openCoordinator(t), make(chan struct{})
		go c.paceUntil(finished, retention)
		var pauses []time.Duration
		for round := range 7 {
			if time.Sleep(retention - time.Second); round == 6 {
				close(finished)
				synctest.Wait()
			}
			pause, err := timedEntry(t.Context(), c)
			check.OK(t, err)
			pauses = append(pauses, pause)
		}
		check.Equal(t, "the pauses", pauses, []time.Duration{0, 10 * ms, 20 * ms, 40 * ms, 80 * ms, 80 * ms, 0})
	})
}

func TestAStalledStoreMakesOnlyOneSubmitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openCoordinator(t)
		for range maxInFlight {
			check.OK(t, c.intake.enter(t.Context()))
		}
		for _, want := range []time.Duration{stallAfter, 0} {
			waited, err := timedEntry(t.Context(), c)
			check.Equal(t, "the wait and the refusal", []any{waited, flow.HasCode(err, flow.CodeQueueFull)}, []any{want, true})
		}
		c.intake.leave()
		check.OK(t, c.intake.enter(t.Context()))
	})
}

func TestTheDiskIsMeasured(t *testing.T) {
	c, dir := openCoordinator(t), t.TempDir()
	c.WatchDisk(dir)
	free, err := c.storage.freeDisk()
	check.OK(t, err)
	check.Equal(t, "the disk has room", free > 0, true)
	c.WatchDisk(filepath.Join(dir, "absent"))
	_, err = c.storage.freeDisk()
	check.Contains(t, fmt.Sprint(err), "measure the disk of", "absent")
}

func TestAFullDiskRefusesNewRunsUntilItHasRoom(t *testing.T) {
	url, agents := natstest.Start(t), map[string]flow.AgentDef{"main": {Model: runtimes.ModelRef{Provider: "p", Model: "m"}}}
	c, err := New(Config{Registry: flow.Registry{Agents: agents}, URL: url, Log: natstest.Log(t)})
	check.OK(t, err)
	var free atomic.Int64
	free.Store(diskReserve)
	c.storage.freeDisk = func() (int64, error) { return free.Load(), nil }
	ctx, stop := context.WithCancel(natstest.Context(t))
	stopped := make(chan error, 1)
	go func() { stopped <- c.Run(ctx) }()
	defer func() {
		stop()
		check.OK(t, <-stopped)
	}()
	select {
	case <-c.Started():
	case <-ctx.Done():
	}
	nc, err := client.Dial(url)
	check.OK(t, err)
	defer nc.Close()
	fleet, err := client.New(nc, client.Options{})
	check.OK(t, err)

	req := flow.Request{Input: flow.Prompt("a")}
	_, err = fleet.Submit(ctx, req)
	check.Contains(t, fmt.Sprint(err), "queue_full", "the disk")
	for free.Store(2 * diskReserve); flow.HasCode(err, flow.CodeQueueFull); { // until the next survey
		time.Sleep(50 * time.Millisecond)
		_, err = fleet.Submit(ctx, req)
	}
	check.OK(t, err)
}
