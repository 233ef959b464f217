package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
)

// restore makes the directory hold exactly the tree, whatever it held before. It fetches only what
// differs.
func (d *directory) restore(ctx context.Context, tree *Tree) error {
	missing := maps.Clone(tree.entries)
	if err := d.prune(ctx, missing); err != nil {
		return err
	}
	entries := slices.Collect(maps.Values(missing))
	SortForReading(entries)
	packs := tree.Reader()
	infos := make([]fs.FileInfo, len(entries))
	for i, entry := range entries {
		var err error
		if infos[i], err = d.create(ctx, entry, packs); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	// No tool has had the directory meanwhile, so the files are still as they were written.
	now := time.Now()
	for i, info := range infos {
		if info != nil {
			d.note(entries[i], info, now)
		}
	}
	return nil
}

// prune takes out of wanted what the directory has, and out of the directory what is not wanted.
func (d *directory) prune(ctx context.Context, wanted map[string]*Entry) error {
	at, hasher := time.Now(), &splitter{keep: keepNothing}
	var unwanted []string
	err := d.walk(func(name string, info fs.FileInfo) error {
		want := wanted[name]
		switch {
		case info.IsDir() && want != nil && want.Mode.IsDir():
			delete(wanted, name)
			if info.Mode() == want.Mode {
				return nil
			}
			return d.root.Chmod(name, want.Mode.Perm())
		case want != nil && !info.IsDir() && (want.Size == info.Size() || want.Target != ""):
			if entry, err := d.describe(ctx, name, info, at, want, hasher); err != nil || entry.same(want) {
				delete(wanted, name)
				return err
			}
		}
		delete(d.seen, name)
		unwanted = append(unwanted, name)
		return fs.SkipDir
	})
	for _, name := range unwanted {
		if err == nil {
			err = scratch.RemoveAll(d.root, name)
		}
	}
	return err
}

// create makes an entry. Only for a file does it say what it made.
func (d *directory) create(ctx context.Context, entry *Entry, packs *Reader) (fs.FileInfo, error) {
	switch {
	case entry.Mode == linkMode:
		return nil, d.root.Symlink(entry.Target, entry.Path)
	case entry.Mode.IsDir():
		if err := d.root.Mkdir(entry.Path, 0o700); err != nil {
			return nil, err
		}
		return nil, d.root.Chmod(entry.Path, entry.Mode.Perm())
	}
	// Each call on a root walks its path afresh, so the three below start from the file's own directory.
	dir, err := d.root.OpenRoot(path.Dir(entry.Path))
	if err != nil {
		return nil, err
	}
	defer dir.Close() //nolint:errcheck // It holds no data.
	name := path.Base(entry.Path)
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(writeContent(ctx, file, entry, packs), file.Chmod(entry.Mode), file.Close()); err != nil {
		return nil, err
	}
	if err := dir.Chtimes(name, time.Time{}, time.Unix(0, entry.Modified)); err != nil {
		return nil, err
	}
	return dir.Lstat(name)
}

func writeContent(ctx context.Context, file *os.File, entry *Entry, packs *Reader) error {
	for _, chunk := range entry.Chunks {
		data, err := packs.Read(ctx, chunk)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
