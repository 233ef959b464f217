package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"
)

// evidence is all that the checker goes by.
type evidence struct {
	plan *plan
	// From the provider and the tools.
	visits map[string][]visit
	// From the clients and the API.
	accepted, approved map[string]bool
	told, feed         map[string][]outcome
	wronged            []error
	ledgers            map[string][]ledgerEntry
	// From the stream.
	*store
	// From the nemesis.
	// processOf gives the name of a process by the id of its worker.
	processOf   map[string]string
	afflictions map[string][]affliction
	crashed     []string
}

type ledgerEntry struct {
	Worker  string    `json:"worker"`
	Started time.Time `json:"started"`
	Outcome string    `json:"outcome"`
}

// inquire reads the stream, the feed of outcomes and every run's ledger.
func (e *evidence) inquire(ctx context.Context, a *api) error {
	err := eventually(ctx, func() (err error) {
		e.store, err = readStore(ctx, a)
		return err
	})
	if err != nil {
		return fmt.Errorf("read the stream: %w", err)
	}
	if err := e.readFeed(ctx, a); err != nil {
		return err
	}

	var mu sync.Mutex
	e.ledgers = map[string][]ledgerEntry{}
	audits := pool.New().WithMaxGoroutines(16)
	for runID := range e.trails {
		audits.Go(func() {
			page, err := call[struct {
				Calls []ledgerEntry `json:"calls"`
			}](ctx, a, "audit", request{RunID: runID})
			mu.Lock()
			defer mu.Unlock()
			if e.ledgers[runID] = page.Calls; err != nil {
				e.wronged = append(e.wronged, err)
			}
		})
	}
	audits.Wait()
	return ctx.Err()
}

func (e *evidence) readFeed(ctx context.Context, a *api) error {
	e.feed = map[string][]outcome{}
	for after := uint64(0); ; {
		page, err := call[struct {
			Outcomes []outcome `json:"outcomes"`
			Next     uint64    `json:"next"`
		}](ctx, a, "outcomes", request{After: after})
		if err != nil || len(page.Outcomes) == 0 {
			return err
		}
		for _, o := range page.Outcomes {
			e.feed[o.RunID] = append(e.feed[o.RunID], o)
		}
		after = page.Next
	}
}

func (e *evidence) runID(s *script) string {
	if id, ok := e.children[s.name]; ok {
		return id
	}
	return s.name
}
