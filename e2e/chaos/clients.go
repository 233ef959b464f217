package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
)

// clients submit, cancel and approve as the plan says, and keep what they are told.
type clients struct {
	api  *api
	plan *plan

	mu       sync.Mutex
	accepted map[string]bool
	// told is every outcome that was announced or given in a reply, by run.
	told map[string][]outcome
	// approved is the tool calls for which an approval was sent.
	approved map[string]bool
	// wronged is the answers that a client should not have got.
	wronged []error
	// waits is how long each run took, from its first submit until its client knew the outcome.
	waits []time.Duration
	ended map[string]chan struct{}
}

func newClients(a *api, p *plan) (*clients, error) {
	c := &clients{api: a, plan: p, accepted: map[string]bool{}, told: map[string][]outcome{}, approved: map[string]bool{}, ended: map[string]chan struct{}{}}
	for name := range p.scripts {
		c.ended[name] = make(chan struct{})
	}
	_, err := a.nc.Subscribe("fleet.outcomes.default.*", func(msg *nats.Msg) {
		var o outcome
		if err := json.Unmarshal(msg.Data, &o); err != nil {
			c.complain(context.Background(), err)
		}
		c.hear(o)
	})
	return c, err
}

func (c *clients) hear(o outcome) {
	c.note(func() {
		if c.told[o.RunID] = append(c.told[o.RunID], o); len(c.told[o.RunID]) == 1 && c.ended[o.RunID] != nil {
			close(c.ended[o.RunID])
		}
	})
}

func (c *clients) note(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *clients) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.note(func() { c.wronged = append(c.wronged, err) })
	}
}

// padding gives a prompt the size of a real one.
var padding = strings.Repeat(" and so on", 100)

// play submits a session's runs, each as soon as the last is accepted, and returns when all are over.
func (c *clients) play(ctx context.Context, group []*script) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for _, s := range group {
		began := time.Now()
		if _, err := call[struct{}](ctx, c.api, "submit", request{RunID: s.name, Input: s.name + padding, Session: s.session, OnBusy: s.onBusy}); err != nil {
			c.complain(ctx, err)
			return
		}
		c.note(func() { c.accepted[s.name] = true })
		runs.Go(func() {
			c.complain(ctx, c.follow(ctx, s))
			c.note(func() { c.waits = append(c.waits, time.Since(began)) })
		})
		if s.cancelAfter > 0 {
			runs.Go(func() {
				sleep(ctx, s.cancelAfter)
				_, err := call[struct{}](ctx, c.api, "cancel", request{RunID: s.name})
				c.complain(ctx, err)
			})
		}
	}
}

type approval struct {
	RunID string `json:"run_id"`
	ID    string `json:"approval_id"`
	Args  opArgs `json:"args"`
}

// follow polls, since an announcement can be missed. Reading a run does not move it on, so this hides no stall.
func (c *clients) follow(ctx context.Context, s *script) error {
	every := 3 * time.Second
	if s.gated {
		every = 500 * time.Millisecond
	}
	for {
		select {
		case <-c.ended[s.name]:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(every):
		}
		status, err := call[struct {
			outcome
			Approvals []approval `json:"approvals"`
		}](ctx, c.api, "get", request{RunID: s.name})
		if err != nil {
			c.complain(ctx, err)
		} else if status.over() {
			c.hear(status.outcome)
		}
		for _, a := range status.Approvals {
			if err := c.decide(ctx, a); err != nil {
				return err
			}
		}
	}
}

// decide sends the decision, and then its opposite, which must not stand.
func (c *clients) decide(ctx context.Context, a approval) error {
	allow := c.plan.ops[a.Args.Op].allow
	c.note(func() { c.approved[a.Args.Op] = allow })
	for _, send := range []bool{allow, !allow} {
		decision, err := call[struct {
			Allow bool `json:"allow"`
		}](ctx, c.api, "approve", request{RunID: a.RunID, ApprovalID: a.ID, Allow: &send})
		refused, _ := errors.AsType[refusal](err)
		switch {
		case refused.Code == "unknown_approval": // its run was cancelled; if not, it will be asked for again
			return nil
		case err != nil:
			return err
		case decision.Allow != allow:
			return fmt.Errorf("the first decision on %s did not stand", a.Args.Op)
		}
	}
	return nil
}
