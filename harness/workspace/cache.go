package workspace

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// The bounds on the directories that no run is using.
const (
	maxIdle        = 32
	maxIdleBytes   = 1 << 30
	maxIdleEntries = 200_000
	idleLife       = 5 * time.Minute
)

// A Cache opens sessions' workspaces, and keeps their directories for a while in case the session
// comes back. One that does is compared with its state first, so a cache only ever saves time.
// The zero value is ready to use.
type Cache struct {
	mu sync.Mutex
	// idle has the oldest first.
	idle     []*idleDir
	removals sync.WaitGroup
}

// An Owner is the session whose workspace it is.
type Owner struct{ Tenant, Session string }

type idleDir struct {
	owner  Owner
	dir    *directory
	tree   *Tree
	expiry *time.Timer
}

// Open returns a sandbox with the files of a state, which it fetches within ctx when a tool first
// needs them. Until then neither it nor its Save costs a system call.
func (c *Cache) Open(ctx context.Context, owner Owner, blobs Blobs, state string) sandbox.Writable {
	return &session{cache: c, owner: owner, blobs: blobs, ctx: ctx, state: state}
}

// Clear removes the idle directories, and waits until they are gone. No sandbox may be open.
func (c *Cache) Clear() {
	c.mu.Lock()
	for len(c.idle) > 0 {
		c.drop(0)
	}
	c.mu.Unlock()
	c.removals.Wait()
}

// take returns the session's idle directory and the tree that it last held, or nil.
func (c *Cache) take(owner Owner) (*directory, *Tree) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.idle, func(d *idleDir) bool { return d.owner == owner })
	if i < 0 {
		return nil, nil
	}
	idle := c.cut(i)
	return idle.dir, idle.tree
}

func (c *Cache) keep(owner Owner, dir *directory, tree *Tree) {
	tree.stored = nil // It knows of content that no file has now, which may be erased meanwhile.
	idle := &idleDir{owner: owner, dir: dir, tree: tree}
	c.mu.Lock()
	defer c.mu.Unlock()
	idle.expiry = time.AfterFunc(idleLife, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if i := slices.Index(c.idle, idle); i >= 0 {
			c.drop(i)
		}
	})
	for c.idle = append(c.idle, idle); c.overfull(); {
		c.drop(0)
	}
}

func (c *Cache) overfull() bool {
	var total usage
	for _, idle := range c.idle {
		total = usage{total.entries + len(idle.tree.entries), total.bytes + idle.tree.bytes}
	}
	return len(c.idle) > maxIdle || total.bytes > maxIdleBytes || total.entries > maxIdleEntries
}

func (c *Cache) cut(i int) *idleDir {
	idle := c.idle[i]
	idle.expiry.Stop()
	c.idle = slices.Delete(c.idle, i, i+1)
	return idle
}

// drop does not make a run wait for the disk. What cannot be removed is left for the next sweep.
func (c *Cache) drop(i int) {
	dir := c.cut(i).dir
	c.removals.Go(func() { _ = dir.remove() })
}
