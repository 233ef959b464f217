package bus

import (
	"context"
	"iter"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// A LeaseRequest says how much of a tenant's budget a worker has, and asks for more. It replaces the
// worker's earlier requests, so it can be repeated or lost.
type LeaseRequest struct {
	Tenant string `json:"tenant"`
	Worker string `json:"worker"`
	// Number counts the worker's requests, so that one that comes late is known.
	Number uint64 `json:"number"`
	// Held is for the calls whose ends are not in a journal yet, and Free is for those to come.
	Held flow.Budget `json:"held"`
	Free flow.Budget `json:"free"`
	// Needs are of the calls that wait for an answer.
	Needs []flow.Budget `json:"needs"`
	// Usual is the need of a recent call, if more are expected.
	Usual flow.Budget `json:"usual"`
}

// A Grant answers a [LeaseRequest].
type Grant struct {
	// Calls is how many of the needs are met, from the first on. Extra is to be added to Free.
	Calls int         `json:"calls"`
	Extra flow.Budget `json:"extra"`
	// Scarce means that so little is left that the worker should keep nothing free.
	Scarce bool `json:"scarce"`
}

// Lease asks a coordinator, until one answers or ctx ends.
func (c *Conn) Lease(ctx context.Context, req LeaseRequest) (grant Grant, err error) {
	data, err := codec.Pack(req)
	if err != nil {
		return grant, err
	}
	err = c.persist(ctx, func() error {
		msg, err := c.ask(nats.Msg{Subject: leaseSubject, Data: data}, answerTimeout).answer(ctx)
		if err != nil {
			return err
		}
		return codec.Unpack(msg.Data, &grant)
	})
	return grant, err
}

// ServeLeases passes requests to lend, which must not block, until stop is called.
func (c *Conn) ServeLeases(lend func(req LeaseRequest, reply func(Grant))) (stop func(), err error) {
	sub, err := c.nc.QueueSubscribe(leaseSubject, "coordinators", func(msg *nats.Msg) {
		if req := (LeaseRequest{}); codec.Unpack(msg.Data, &req) == nil {
			lend(req, func(grant Grant) {
				data, _ := codec.Pack(grant)
				_ = msg.Respond(data) // the worker asks again
			})
		}
	})
	return func() { unsubscribe(sub) }, err
}

// A Waiter is a run in the line for its tenant's budget. Like a wake-up, it is only a hint.
type Waiter struct {
	RunID string      `json:"run_id"`
	Need  flow.Budget `json:"need"`

	seq uint64
}

func lineSubject(tenant string) string { return budgetPrefix + tenant + ".line" }

// JoinLine puts a run at the end of its tenant's line.
func (s *Store) JoinLine(ctx context.Context, tenant string, waiter Waiter) error {
	data, err := codec.Pack(waiter)
	if err == nil {
		_, err = s.put(ctx, &write{Subject: lineSubject(tenant), Data: data})
	}
	return err
}

// Line yields a tenant's line from its head.
func (s *Store) Line(ctx context.Context, tenant string) iter.Seq2[*Waiter, error] {
	return decodeAll(ctx, s.scan(ctx, lineSubject(tenant), 0, Latest), func(ctx context.Context, m *message) (*Waiter, error) {
		waiter := &Waiter{seq: m.seq}
		return waiter, s.unpack(ctx, m, waiter)
	})
}

// LeaveLine removes a waiter that was read from the line, and all before it.
func (s *Store) LeaveLine(ctx context.Context, tenant string, last *Waiter) error {
	return s.purge(ctx, lineSubject(tenant), last.seq)
}
