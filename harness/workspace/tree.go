// Package workspace makes a session's files follow it from worker to worker.
//
// A [Tree] is the files as they are stored: their content in packs, and their names in a few layers
// of changes. A state is the ref of the top layer. A [Cache] opens a state as a sandbox, which has
// a directory only once a tool needs one.
package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// Blobs are stored values, named by their content. Get must also find those of a subagent's
// parent, with whose files it starts.
type Blobs interface {
	Put(ctx context.Context, data []byte) (ref string, err error)
	Get(ctx context.Context, ref string) ([]byte, error)
}

// An Entry is a file, a directory or a symbolic link. It does not change once it is in a tree.
type Entry struct {
	Path string `msgpack:"path"`
	// Mode is the type and the permissions.
	Mode fs.FileMode `msgpack:"mode"`
	// Modified is a file's time in Unix nanoseconds, which build tools go by.
	Modified int64   `msgpack:"modified,omitempty"`
	Size     int64   `msgpack:"size,omitempty"`
	Chunks   []Chunk `msgpack:"chunks,omitempty"`
	Target   string  `msgpack:"target,omitempty"`
}

// same compares all but where the content is stored. Either entry may be nil.
func (e *Entry) same(other *Entry) bool {
	return e == other || e != nil && other != nil &&
		e.Mode == other.Mode && e.Modified == other.Modified && e.Target == other.Target &&
		slices.EqualFunc(e.Chunks, other.Chunks, func(a, b Chunk) bool { return a.Hash == b.Hash })
}

// ownerRights are those that the owner always has, since without them nothing could be saved.
func ownerRights(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return 0o700
	}
	return 0o400
}

// changes gives each path its new entry, or nil if it is gone.
type changes map[string]*Entry

// A Tree is a workspace in one state. Any number may read one, as long as nobody changes it.
type Tree struct {
	blobs   Blobs
	entries map[string]*Entry
	bytes   int64
	// layers add up to entries. The oldest is first.
	layers []layer
	// stored knows where content already is. It is made on the first change.
	stored map[hash]Chunk
}

// State names the tree for [Load]. That of a new workspace is "".
func (t *Tree) State() string { return stateOf(t.layers) }

// Under returns, by path, the entry at path and all that are below it. "." is everything.
func (t *Tree) Under(path string) []*Entry {
	var list []*Entry
	for name, entry := range t.entries {
		if rest, ok := strings.CutPrefix(name, path); path == "." || ok && (rest == "" || rest[0] == '/') {
			list = append(list, entry)
		}
	}
	slices.SortFunc(list, func(a, b *Entry) int { return strings.Compare(a.Path, b.Path) })
	return list
}

// commit stores changes whose content is in packs, and then applies them.
func (t *Tree) commit(ctx context.Context, changed changes, packs *packer) error {
	maps.DeleteFunc(changed, func(path string, entry *Entry) bool { return entry.same(t.entries[path]) })
	if len(changed) == 0 {
		return nil
	}
	total := usage{len(t.entries), t.bytes}
	for path, entry := range changed {
		if old := t.entries[path]; old != nil {
			total = usage{total.entries - 1, total.bytes - old.Size}
		}
		if entry != nil {
			total = usage{total.entries + 1, total.bytes + entry.Size}
		}
	}
	if err := total.check(); err != nil {
		return err
	}
	if err := packs.flush(ctx); err != nil {
		return err
	}
	if err := t.push(ctx, changed); err != nil {
		return err
	}
	t.apply(changed)
	maps.Copy(t.stored, packs.added)
	return nil
}

func (t *Tree) apply(changed changes) {
	for path, entry := range changed {
		if old := t.entries[path]; old != nil {
			t.bytes -= old.Size
			delete(t.entries, path)
		}
		if entry != nil {
			t.bytes += entry.Size
			t.entries[path] = entry
		}
	}
}

// usage is what counts against a workspace's limits.
type usage struct {
	entries int
	bytes   int64
}

// add counts one more entry, before anything is spent on it.
func (u *usage) add(path string, size int64) error {
	if err := flow.CheckPath(path); err != nil {
		return refusef("the path %.100q %v", path, err)
	}
	u.entries++
	u.bytes += min(size, flow.MaxWorkspaceBytes+1)
	return u.check()
}

func (u *usage) check() error {
	switch {
	case u.entries > flow.MaxWorkspaceEntries:
		return refusef("a workspace may hold at most %d files and directories", flow.MaxWorkspaceEntries)
	case u.bytes > flow.MaxWorkspaceBytes:
		return refusef("a workspace may hold at most %d MiB", flow.MaxWorkspaceBytes>>20)
	}
	return nil
}

// A Refusal is an error in the files themselves, so that trying again will not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }
