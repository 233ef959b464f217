package budget

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/orchestrator/session"
)

const readsAtOnce = 16

// Books are a coordinator's way to the usage and the budgets of all tenants.
type Books struct {
	sessions *session.Sessions
	lost     func(worker string, at time.Time) bool
	log      *slog.Logger

	// counting is a lock, which guards the fields below it, that a context can give up waiting for.
	counting chan struct{}
	reader   *bus.ChargeReader
	unbooked []bus.Charge
	// unsaved means that calls past the bookmark have been booked.
	unsaved bool

	mu sync.Mutex
	// counted is when the last count to succeed began, and open what it left. They change only under both locks.
	counted time.Time
	open    map[string]openCalls
	// lines are by tenant, for those that have an account.
	lines   map[string]*line
	running context.Context
	tasks   sync.WaitGroup
}

// NewBooks returns books that take a lease back once lost says that its worker was.
func NewBooks(sessions *session.Sessions, lost func(worker string, at time.Time) bool, log *slog.Logger) *Books {
	return &Books{sessions: sessions, lost: lost, log: log, counting: make(chan struct{}, 1), lines: map[string]*line{}}
}

func (b *Books) account(tenant string) bus.Cell[account] {
	return bus.Cell[account]{Store: b.sessions.Store, Name: bus.AccountCell(tenant)}
}

func (b *Books) bookmark() bus.Cell[uint64] {
	return bus.Cell[uint64]{Store: b.sessions.Store, Name: bus.BookmarkCell}
}

func (b *Books) exclusively(ctx context.Context, do func() error) error {
	select {
	case b.counting <- struct{}{}:
		defer func() { <-b.counting }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// CatchUp books every call whose end is in a journal by now. Callers that wait together share one count.
func (b *Books) CatchUp(ctx context.Context) error {
	asked := time.Now()
	return b.exclusively(ctx, func() error {
		if b.counted.After(asked) {
			return nil
		}
		return b.count(ctx)
	})
}

func (b *Books) count(ctx context.Context) error {
	began := time.Now()
	if b.reader == nil {
		after, err := b.bookmark().Read(ctx)
		if err != nil {
			return err
		}
		b.reader = b.sessions.Store.NewChargeReader(*after)
	}
	for more := true; more; {
		var charges []bus.Charge
		var err error
		charges, more, err = b.reader.Read(ctx)
		b.unbooked = append(b.unbooked, charges...)
		if err := cmp.Or(err, b.book(ctx, b.unbooked)); err != nil {
			return err
		}
		b.unbooked, b.unsaved = nil, b.unsaved || more || len(b.unbooked) > 0
	}
	open := map[string]openCalls{}
	for call := range b.reader.Open() {
		if open[call.Tenant] == nil {
			open[call.Tenant] = openCalls{}
		}
		open[call.Tenant][call.Worker] = open[call.Tenant][call.Worker].Plus(call.Spend.Charge())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open, b.counted = open, began
	return nil
}

func (b *Books) openCalls(tenant string) openCalls {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open[tenant]
}

func (b *Books) book(ctx context.Context, charges []bus.Charge) error {
	byTenant := map[string][]bus.Charge{}
	for _, charge := range charges {
		byTenant[charge.Tenant] = append(byTenant[charge.Tenant], charge)
	}
	tenants := pool.New().WithMaxGoroutines(readsAtOnce).WithErrors().WithFirstError()
	for tenant, charges := range byTenant {
		tenants.Go(func() error { return b.bookFor(ctx, tenant, charges) })
	}
	return tenants.Wait()
}

func (b *Books) bookFor(ctx context.Context, tenant string, charges []bus.Charge) error {
	for rest := charges; len(rest) > 0; {
		day, n := rest[0].At.Truncate(24*time.Hour), 1
		for n < len(rest) && rest[n].At.Truncate(24*time.Hour).Equal(day) {
			n++
		}
		if _, err := b.sheet(tenant, day).Update(ctx, func(s *sheet) bool { return s.book(rest[:n]) }); err != nil {
			return err
		}
		rest = rest[n:]
	}
	// Another coordinator may have been given a budget that this one has not.
	_, err := b.account(tenant).Update(ctx, func(a *account) bool { return a.book(charges) })
	return err
}

// saveBookmark spares the next coordinator to start from counting again.
func (b *Books) saveBookmark(ctx context.Context) error {
	return b.exclusively(ctx, func() error {
		if !b.unsaved || len(b.unbooked) > 0 {
			return nil
		}
		_, err := b.bookmark().Update(ctx, func(through *uint64) bool {
			behind := *through < b.reader.Through
			*through = b.reader.Through
			return behind
		})
		b.unsaved = err != nil
		return err
	})
}
