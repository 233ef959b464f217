package workspace

import (
	"context"
	"io/fs"
	"path"
	"time"
)

// A listing is what was found at some paths, from a certain time on.
type listing struct {
	at    time.Time
	paths []string
	infos map[string]fs.FileInfo
	usage usage
}

func newListing(size int) *listing {
	return &listing{at: time.Now(), infos: make(map[string]fs.FileInfo, size)}
}

func (l *listing) add(name string, info fs.FileInfo) error {
	l.paths, l.infos[name] = append(l.paths, name), info
	if !info.Mode().IsRegular() {
		return l.usage.add(name, 0)
	}
	return l.usage.add(name, info.Size())
}

// saveAll makes the tree hold what the directory does.
func (d *directory) saveAll(ctx context.Context, tree *Tree) error {
	found := newListing(len(tree.entries))
	if err := d.walk(found.add); err != nil {
		return err
	}
	changed := changes{}
	for name := range tree.entries {
		if found.infos[name] == nil {
			changed[name] = nil
			delete(d.seen, name)
		}
	}
	return d.save(ctx, tree, found, changed)
}

// saveFile saves one file and the directories above it, and looks at nothing else.
func (d *directory) saveFile(ctx context.Context, tree *Tree, name string) error {
	found := newListing(0)
	for ; name != "."; name = path.Dir(name) {
		info, err := d.root.Lstat(name)
		if err == nil {
			err = found.add(name, info)
		}
		if err != nil {
			return err
		}
	}
	return d.save(ctx, tree, found, changes{})
}

func (d *directory) save(ctx context.Context, tree *Tree, found *listing, changed changes) error {
	packs := tree.packer(ctx)
	for _, name := range found.paths {
		saved := tree.entries[name]
		entry, err := d.describe(ctx, name, found.infos[name], found.at, saved, &packs.splitter)
		if err != nil {
			return err
		}
		if entry != saved {
			changed[name] = entry
		}
	}
	return tree.commit(ctx, changed, packs)
}
