package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/harness/workspace"
)

// maxListings is how many unfinished listings a coordinator remembers.
const maxListings = 4

// A listing is all that a query for files will be answered with, in order.
type listing struct {
	key     listingKey
	tree    *workspace.Tree
	entries []*workspace.Entry
}

type listingKey struct {
	store                        *bus.Store
	tenant, session, state, path string
	content                      bool
}

// listings are kept from one page to the next, or each page would cost as much as the whole.
type listings struct {
	mu   sync.Mutex
	kept []*listing
}

func (l *listings) take(ctx context.Context, key listingKey) (*listing, error) {
	if list := l.remove(key); list != nil {
		return list, nil
	}
	tree, err := workspace.Load(ctx, key.store.Blobs(key.tenant, key.session), key.state)
	if err != nil {
		return nil, err
	}
	list := &listing{key, tree, tree.Under(key.path)}
	if key.content {
		workspace.SortForReading(list.entries)
	}
	return list, nil
}

func (l *listings) remove(key listingKey) (list *listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.kept, func(list *listing) bool { return list.key == key }); i >= 0 {
		list = l.kept[i]
		l.kept = slices.Delete(l.kept, i, i+1)
	}
	return list
}

func (l *listings) keep(list *listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = append(slices.Delete(l.kept, 0, len(l.kept)/maxListings), list)
}
