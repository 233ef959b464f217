package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/sourcegraph/conc/pool"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	surveyEvery = time.Second
	// choresEvery is how often to look for uploads to expire, and for erasures that another coordinator left.
	choresEvery = 10 * time.Second
	// diskReserve is for what the server writes beside messages, such as a file that it rewrites.
	diskReserve = 32 << 20
)

// storage is what a coordinator keeps in order to look after the store.
type storage struct {
	// large has a place for each request that is being put together from its uploads.
	large chan struct{}
	// erasures is nudged when one has begun.
	erasures chan struct{}
	// serverLimit was found at limitFound. Only the survey uses them.
	serverLimit int64
	limitFound  time.Time
	// freeDisk is nil unless the server's disk is this host's.
	freeDisk func() (bytes int64, err error)
}

func newStorage() storage {
	return storage{large: make(chan struct{}, 4), erasures: make(chan struct{}, 1)}
}

// WatchDisk names the directory of the embedded server, so that work is refused before its disk is
// full, whoever fills it. It must be called before [Coordinator.Run].
func (c *Coordinator) WatchDisk(dir string) {
	c.storage.freeDisk = func() (int64, error) {
		var fs syscall.Statfs_t
		if err := syscall.Statfs(dir, &fs); err != nil {
			return 0, fmt.Errorf("measure the disk of %s: %w", dir, err)
		}
		return int64(fs.Bavail) * int64(fs.Bsize), nil //nolint:gosec,unconvert // The types differ among systems, and no disk is that large.
	}
}

// tend looks after the store until ctx ends.
func (c *Coordinator) tend(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	repeat := func(what string, pause time.Duration, nudged <-chan struct{}, chore func(context.Context) error) {
		chores.Go(func() {
			for failing := false; ctx.Err() == nil; {
				err := c.guard(func() error { return chore(ctx) })
				if err != nil && !failing && ctx.Err() == nil {
					c.log.Warn("could not "+what+", and will try again", "error", err)
				}
				failing = err != nil
				select {
				case <-time.After(pause):
				case <-nudged:
				case <-ctx.Done():
				}
			}
		})
	}
	repeat("measure the store", surveyEvery, nil, c.survey)
	repeat("finish an erasure", choresEvery, c.storage.erasures, c.finishErasures)
	repeat("expire uploads", choresEvery, nil, func(ctx context.Context) error {
		return c.store.ExpireUploads(ctx, c.registry().Storage.UploadLife())
	})
	var swept time.Time
	repeat("expire runs", time.Second, nil, func(ctx context.Context) error {
		// A sweep has a fixed cost that grows with the store, so a long retention gets few.
		retention := c.registry().Storage.Retention
		if retention == 0 || time.Since(swept) < min(retention/10, 10*time.Minute) {
			return nil
		}
		swept = time.Now()
		return c.expire(ctx, retention)
	})
}

func (c *Coordinator) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*surveyEvery)
	defer cancel()
	return c.intake.survey(func() (map[string]bus.Backlog, []bus.Room, error) {
		backlogs, err := c.store.Backlogs(ctx)
		if err != nil {
			return nil, nil, err
		}
		stored, rooms, err := c.store.Rooms(ctx, c.serverLimit(ctx))
		if err != nil || c.storage.freeDisk == nil {
			return backlogs, rooms, err
		}
		// What others have on the disk is not the fleet's to use, and no reason to refuse work while there is plenty left.
		free, err := c.storage.freeDisk()
		disk := bus.Room{Of: "what the disk has for it", Used: stored, Limit: max(0, stored+free-diskReserve)}
		return backlogs, append(rooms, disk), err
	})
}

// serverLimit keeps the last limit that it found while it can find none.
func (c *Coordinator) serverLimit(ctx context.Context) int64 {
	if s := &c.storage; time.Since(s.limitFound) > time.Minute {
		ctx, cancel := context.WithTimeout(ctx, 2*surveyEvery)
		defer cancel()
		if limit, err := c.store.ServerLimit(ctx); err == nil {
			s.serverLimit = limit
		}
		s.limitFound = time.Now()
	}
	return c.storage.serverLimit
}

func (c *Coordinator) expire(ctx context.Context, retention time.Duration) error {
	const tenantsAtOnce = 8
	finished := make(chan struct{})
	var pacer sync.WaitGroup
	defer pacer.Wait()
	defer close(finished)
	pacer.Go(func() { c.paceUntil(finished, retention) })

	sweeps := pool.New().WithMaxGoroutines(tenantsAtOnce).WithErrors()
	for _, tenant := range c.intake.knownTenants() {
		sweeps.Go(func() error {
			expired, err := c.store.Expire(ctx, tenant, retention)
			if err == nil && expired > 0 {
				c.log.Debug("runs have expired", telemetry.LogTenant, tenant, "runs", expired)
			}
			return err
		})
	}
	return sweeps.Wait()
}

// paceUntil slows submits, more and more, during a sweep that outlasts the retention. Such a sweep
// is losing ground, and the store would grow without end.
func (c *Coordinator) paceUntil(finished <-chan struct{}, retention time.Duration) {
	const patience, shortest, longest = 10 * time.Second, 10 * time.Millisecond, 80 * time.Millisecond
	defer c.intake.pace.Store(0)
	for pace := shortest; ; pace = min(2*pace, longest) {
		select {
		case <-time.After(max(retention, patience)):
			c.log.Warn("runs expire more slowly than they come, so submits are slowed until that has caught up", "pause", pace)
			c.intake.pace.Store(int64(pace))
		case <-finished:
			return
		}
	}
}

// finishErasures does not let one that fails hold up the others.
func (c *Coordinator) finishErasures(ctx context.Context) (failed error) {
	for erasure, err := range c.store.Erasures(ctx) {
		if err != nil {
			return err
		}
		failed = errors.Join(failed, c.eraser().Finish(ctx, erasure))
	}
	return failed
}
