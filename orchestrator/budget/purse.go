package budget

import (
	"context"
	"sync"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
)

// Wallets hold a worker's leases. For a tenant with no budget they only read, every few seconds, that it has none.
type Wallets struct {
	conn     *bus.Conn
	store    *bus.Store
	worker   string
	open     context.Context
	close    context.CancelFunc
	renewals sync.WaitGroup

	mu        sync.Mutex
	byAccount map[bus.CellName]*wallet
}

// NewWallets returns the wallets of the worker with that id.
func NewWallets(conn *bus.Conn, store *bus.Store, worker string) (*Wallets, error) {
	ws := &Wallets{conn: conn, store: store, worker: worker, byAccount: map[bus.CellName]*wallet{}}
	ws.open, ws.close = context.WithCancel(context.Background())
	return ws, conn.WatchCells(func(name bus.CellName) {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if w := ws.byAccount[name]; w != nil {
			w.limitChanged()
		}
	})
}

// Close is for when no purse is in use any more. The coordinators take the leases back, as they would after a crash.
func (ws *Wallets) Close() {
	ws.close()
	ws.renewals.Wait()
}

// Purse returns what one attempt at a run pays from.
func (ws *Wallets) Purse(tenant string) *Purse {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	name := bus.AccountCell(tenant)
	if ws.byAccount[name] == nil {
		ws.byAccount[name] = &wallet{owner: ws, tenant: tenant, changed: make(chan struct{}, 1), holds: map[*hold]struct{}{}}
	}
	return &Purse{wallet: ws.byAccount[name]}
}

// A Purse is a [gate.Purse]. It is not safe for concurrent use.
type Purse struct {
	wallet  *wallet
	settled []*hold
	lacked  flow.Budget
}

// Limit returns the tenant's budget as it is now.
func (p *Purse) Limit(ctx context.Context) (flow.Budget, error) { return p.wallet.currentLimit(ctx) }

// Reserve sets an amount aside, or returns [gate.ErrOutOfBudget].
func (p *Purse) Reserve(ctx context.Context, need flow.Budget) (settle func(used flow.Budget), err error) {
	h := p.wallet.take(need)
	select {
	case <-h.answered:
	case <-ctx.Done():
		p.wallet.release(h)
		return nil, context.Cause(ctx)
	}
	if !h.granted {
		p.wallet.release(h)
		p.lacked = need
		return nil, gate.ErrOutOfBudget
	}
	return func(used flow.Budget) {
		p.wallet.settle(h, used)
		p.settled = append(p.settled, h)
	}, nil
}

// Lacked returns the last amount that could not be reserved.
func (p *Purse) Lacked() flow.Budget { return p.lacked }

// Release lets go of the calls that have been settled. It is for when their ends are in the journal, or never will be.
func (p *Purse) Release() {
	for _, h := range p.settled {
		p.wallet.release(h)
	}
	p.settled = nil
}
