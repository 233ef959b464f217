package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
)

// linkMode is that of every link, since systems differ on what one's permissions are.
const linkMode = fs.ModeSymlink | fs.ModePerm

// A directory is a tree on this machine's disk.
type directory struct {
	home *scratch.Dir
	root *os.Root
	// seen spares reading the files that nothing has touched.
	seen map[string]sighting
}

// A sighting says that a file held entry for as long as it has this stamp.
type sighting struct {
	stamp stamp
	entry *Entry
}

// A stamp differs after any change to a file. No program can set its time of change back.
type stamp struct {
	inode         uint64
	size, changed int64
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{stat.Ino, stat.Size, changeTime(stat)}
}

func newDirectory() (*directory, error) {
	home, err := scratch.New("workspace")
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(home.Path)
	if err != nil {
		return nil, errors.Join(err, home.Remove())
	}
	return &directory{home: home, root: root, seen: map[string]sighting{}}, nil
}

func (d *directory) remove() error { return errors.Join(d.root.Close(), d.home.Remove()) }

// note remembers what a file held at the given time, unless it had changed so shortly before that
// the file system's clock might give another change the same stamp.
func (d *directory) note(entry *Entry, info fs.FileInfo, at time.Time) {
	stamp, tick := stampOf(info), 20*time.Millisecond
	if stamp.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if at.Sub(time.Unix(0, stamp.changed)) > tick {
		d.seen[entry.Path] = sighting{stamp, entry}
	}
}

// describe returns the entry of what is at name, which is expected itself if that is known to be
// right. It returns nil if nothing is there any more. info must be from no earlier than at.
func (d *directory) describe(ctx context.Context, name string, info fs.FileInfo, at time.Time, expected *Entry, chunks *splitter) (*Entry, error) {
	if seen, ok := d.seen[name]; ok && seen.stamp == stampOf(info) && seen.entry.same(expected) {
		return expected, nil
	}
	entry := &Entry{Path: name, Mode: info.Mode().Type() | info.Mode().Perm() | ownerRights(info.Mode())}
	var err error
	switch {
	case info.IsDir():
	case info.Mode().IsRegular():
		entry.Modified = info.ModTime().UnixNano()
		err = d.read(ctx, entry, info.Size(), chunks)
	default:
		entry.Mode = linkMode
		entry.Target, err = d.root.Readlink(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	d.note(entry, info, at)
	return entry, nil
}

func (d *directory) read(ctx context.Context, entry *Entry, size int64, chunks *splitter) error {
	file, err := d.root.OpenFile(entry.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	return chunks.fill(ctx, entry, io.LimitReader(file, size))
}

// A visitor is shown what is at a path. It may return [fs.SkipDir] for anything.
type visitor func(name string, info fs.FileInfo) error

// walk visits the files, directories and links, each directory before what is in it. On its way it
// removes what cannot be stored, such as FIFOs, gives the owner back its rights, and mends the
// links that would break on another worker.
func (d *directory) walk(visit visitor) error {
	if err := os.Chmod(d.home.Path, 0o700); err != nil {
		return err
	}
	return d.walkDir(".", visit)
}

func (d *directory) walkDir(name string, visit visitor) error {
	dir, err := d.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // It was only read.
	for {
		batch, err := dir.Readdir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, info := range batch {
			err := d.walkEntry(path.Join(name, info.Name()), info, visit)
			if err != nil && !errors.Is(err, fs.SkipDir) && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
}

func (d *directory) walkEntry(name string, info fs.FileInfo, visit visitor) (err error) {
	mode := info.Mode()
	if mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return d.root.Remove(name)
	}
	if mode.Type() == fs.ModeSymlink {
		if info, err = d.makeRelative(name, info); err != nil {
			return err
		}
	} else if rights := ownerRights(mode); mode&rights != rights {
		if err := d.root.Chmod(name, mode.Perm()|rights); err != nil {
			return err
		}
	}
	if err := visit(name, info); err != nil || !mode.IsDir() {
		return err
	}
	return d.walkDir(name, visit)
}

// makeRelative rewrites a link that leads into the directory by its absolute path.
func (d *directory) makeRelative(name string, info fs.FileInfo) (fs.FileInfo, error) {
	target, err := d.root.Readlink(name)
	inside, ok := strings.CutPrefix(target+"/", d.home.Path+"/")
	if err != nil || !ok {
		return info, err
	}
	target = strings.Repeat("../", strings.Count(name, "/")) + strings.TrimLeft(inside, "/")
	if err := d.root.Remove(name); err != nil {
		return nil, err
	}
	if err := d.root.Symlink(cmp.Or(strings.TrimSuffix(target, "/"), "."), name); err != nil {
		return nil, err
	}
	return d.root.Lstat(name)
}
