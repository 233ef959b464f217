package bus

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// A CellName is the subject of a [Cell].
type CellName string

// BookmarkCell holds how far the journals have been counted.
const BookmarkCell CellName = bookmarkSubject

// AccountCell names the state of a tenant's budget.
func AccountCell(tenant string) CellName { return CellName(budgetPrefix + tenant + ".account") }

// UsageCell names what a tenant spent on a day. The name comes round again after [flow.UsageDays].
func UsageCell(tenant string, day time.Time) CellName {
	const secondsInDay = 24 * 60 * 60
	return CellName(usagePrefix + tenant + "." + strconv.FormatInt(day.Unix()/secondsInDay%flow.UsageDays, 10))
}

// LimitCell names the state of a provider's limits.
func LimitCell(provider string) CellName { return CellName(limitPrefix + digest([]byte(provider))) }

// A Cell is a small value that any process may change. The store keeps only its latest version.
type Cell[T any] struct {
	Store *Store
	Name  CellName
}

// Read returns the zero value if the cell has never been written.
func (c Cell[T]) Read(ctx context.Context) (*T, error) {
	value, _, err := c.read(ctx)
	return value, err
}

func (c Cell[T]) read(ctx context.Context) (value *T, seq uint64, err error) {
	m, err := c.Store.last(ctx, string(c.Name))
	if value = new(T); m == nil {
		return value, 0, err
	}
	return value, m.seq, c.Store.unpack(ctx, m, value)
}

// Update stores what change makes of the latest value, if it reports a change. It starts again if
// someone else wrote meanwhile, and cannot always tell its own write from theirs, so change must be idempotent.
func (c Cell[T]) Update(ctx context.Context, change func(*T) (changed bool)) (*T, error) {
	for {
		value, seq, err := c.read(ctx)
		if err != nil || !change(value) {
			return value, err
		}
		w := &write{Subject: string(c.Name), Fence: string(c.Name), After: seq, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
		if w.Data, err = codec.Pack(value); err != nil {
			return nil, err
		}
		if _, err := c.Store.put(ctx, w); !errors.Is(err, ErrFenced) {
			return value, err
		}
	}
}

// Notify tells those who watch that the cell has changed. They can miss that, so they must also
// read it now and then.
func (c Cell[T]) Notify() { _ = c.Store.conn.nc.Publish(noticePrefix+string(c.Name), nil) }

// WatchCells calls changed, which must not block, for each notice until the connection closes.
func (c *Conn) WatchCells(changed func(CellName)) error {
	_, err := c.nc.Subscribe(noticePrefix+">", func(msg *nats.Msg) { changed(CellName(strings.TrimPrefix(msg.Subject, noticePrefix))) })
	return err
}
