package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/telemetry"
)

// A submission is a request on its way to being a run.
type submission struct {
	call    *bus.Call
	request flow.Request
	limits  flow.Storage
	// uploads are the refs in request, and uploaded is their bytes.
	uploads  []string
	uploaded int64
	// stored tells the intake that the room which it gave has been used, or will not be.
	stored func()
	// valid means that request is well formed, even if it could not be resolved.
	valid     bool
	admission *bus.Admission

	// announced gets the run's outcome. It is listened for before the run is stored, so that it
	// cannot come too early.
	announced     <-chan bus.Announcement
	stopListening func()

	run       *flow.Run
	duplicate bool
}

// submit starts to store a request before it returns, so that requests are accepted in the order
// in which they came, and leaves the waiting to a goroutine. So too the reading of any uploads,
// which must not hold up other requests.
func (c *Coordinator) submit(ctx context.Context, call *bus.Call, reply func(context.Context, *submission) error) {
	if err := c.intake.enter(ctx); err != nil {
		call.Refuse(c.refusal(ctx, err))
		return
	}
	s := &submission{call: call, limits: c.registry().Storage.InForce(), stopListening: func() {}, stored: func() {}}
	storing, cancel := context.WithTimeout(ctx, storeTimeout)
	refused := c.guard(s.parse)

	traced, span := c.tracer.Submit(telemetry.Continue(ctx, call.Trace.Parent, call.Trace.State), call.Tenant, s.request.RunID)
	call.Trace.Parent, call.Trace.State = telemetry.Headers(traced)
	if refused == nil && len(s.uploads) == 0 {
		refused = c.guard(func() error { return c.admit(storing, s) })
	}

	c.spawn(ctx, call, func() error {
		defer func() { s.stopListening() }()
		if refused == nil && len(s.uploads) > 0 {
			refused = c.guard(func() error { return c.admitLarge(storing, s) })
		}
		err := c.guard(func() error { return c.await(storing, s, refused) })
		switch s.stored(); {
		case err == nil:
			c.release(storing, s)
		case !call.Awaited():
			c.refuseUnasked(storing, call, err)
		}
		cancel()
		c.intake.leave()
		if err != nil {
			span.End(string(flow.AsError(err, flow.CodeUnavailable).Code))
			return err
		}
		span.End("")
		return reply(ctx, s)
	})
}

func (s *submission) parse() (err error) {
	if err := s.call.Decode(&s.request); err != nil {
		return err
	}
	if s.request.RunID == "" {
		s.request.RunID = flow.NewRunID()
	}
	if s.uploads, s.uploaded, err = uploadsOf(&s.request, s.limits); err != nil {
		return err
	}
	return flow.CheckRunID(s.request.RunID)
}

// admit routes the request, pins its flow and sends it to the store, if there is room.
func (c *Coordinator) admit(ctx context.Context, s *submission) error {
	run, err := c.resolve(s)
	if err == nil {
		err = c.takeRoom(ctx, s)
	}
	if err == nil {
		c.send(ctx, s, run)
	}
	return err
}

func (c *Coordinator) resolve(s *submission) (*flow.Run, error) {
	if err := s.request.Validate(); err != nil {
		return nil, err
	}
	s.valid = true
	run, err := c.registry().Resolve(s.call.Tenant, &s.request)
	if err != nil {
		return nil, err
	}
	run.Blocked, err = guard.ScreenRequest(run.Agent.Guardrails, &run.Request)
	return run, err
}

func (c *Coordinator) takeRoom(ctx context.Context, s *submission) error {
	stored, err := c.intake.takeRun(ctx, c.store, s.call.Tenant, int64(s.call.Size())+s.uploaded, s.limits.QueueDepth)
	if err == nil {
		s.stored = stored
	}
	return err
}

func (c *Coordinator) send(ctx context.Context, s *submission, run *flow.Run) {
	run.Accepted, run.Trace, run.Msgpack = time.Now(), s.call.Trace, s.call.Encoding == codec.Msgpack
	run.Uploads = s.uploads
	s.announced, s.stopListening = c.announcements.Await(run.Tenant, run.ID())
	s.admission = c.store.Admit(ctx, run)
}

// await finds out which run, if any, the request has become.
func (c *Coordinator) await(ctx context.Context, s *submission, refused error) (err error) {
	if refused != nil {
		// An id keeps naming its run even if the config, or a limit, would no longer let that run in.
		if !s.valid || flow.HasCode(refused, flow.CodeUnknownTenant) {
			return refused
		}
		earlier, err := c.store.Run(ctx, s.call.Tenant, s.request.RunID)
		if err != nil || !asks(&s.request, earlier) {
			return refused
		}
		s.run, s.duplicate = earlier, true
		s.announced, s.stopListening = c.announcements.Await(earlier.Tenant, earlier.ID())
		return nil
	}

	s.run, s.duplicate, err = s.admission.Wait(ctx)
	if err == nil && s.duplicate {
		err = s.admission.Discard(ctx, s.run)
	}
	switch {
	case err != nil:
		return flow.Errorf(flow.CodeUnavailable, "run %s may or may not have been stored, so send it again with that run_id: %v", s.request.RunID, err)
	case !s.duplicate:
		c.metrics.Accepted(ctx, s.run.Tenant)
	case !asks(&s.request, s.run):
		return s.conflict()
	}
	if turn := c.sessions.Turn(s.run, 0, false); turn.MeetsBusy() {
		_, _ = turn.Decide(ctx) // if this fails, the run's worker does it
	}
	return nil
}

func (s *submission) conflict() error {
	return flow.Errorf(flow.CodeRunIDConflict, "run_id %q is taken by a different request", s.request.RunID)
}

// asks reports whether a request is the one that a run was made from, and stored as its guardrails left it.
func asks(req *flow.Request, run *flow.Run) bool {
	screened := *req
	blocked, err := guard.ScreenRequest(run.Agent.Guardrails, &screened)
	return err == nil && blocked == run.Blocked && asked(run).Same(&screened)
}

// refuseUnasked tells a caller with no reply subject, by way of the run's outcome subject, unless
// those who listen there are waiting for a real run.
func (c *Coordinator) refuseUnasked(ctx context.Context, call *bus.Call, refused error) {
	reason, runID := flow.AsError(refused, flow.CodeUnavailable), call.RunID()
	c.log.Warn("refused a request that has no reply subject", "code", reason.Code, telemetry.LogRunID, cmp.Or(runID, "none"))
	if runID == "" || flow.CheckName(call.Tenant) != nil {
		return
	}
	if _, err := c.store.Run(ctx, call.Tenant, runID); flow.HasCode(err, flow.CodeUnknownRun) {
		call.RefuseAsOutcome(runID, reason)
	}
}

func (c *Coordinator) replyWithReceipt(_ context.Context, s *submission) error {
	s.call.Reply(flow.Receipt{
		RunID:     s.run.ID(),
		Session:   s.run.Session,
		Events:    bus.EventsSubject(s.run.Tenant, s.run.ID()),
		Outcome:   bus.OutcomeSubject(s.run.Tenant, s.run.ID()),
		Duplicate: s.duplicate,
	})
	return nil
}
