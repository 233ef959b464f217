package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// A Root is a [Writable] sandbox that is simply a directory. Neither ".." nor a symbolic link leads
// out of it, and saving it stores nothing.
type Root struct{ root *os.Root }

// FromRoot returns a sandbox that closes root when it is closed. The root's name must be absolute.
func FromRoot(root *os.Root) Root { return Root{root} }

// FS implements [Sandbox].
func (r Root) FS() fs.FS { return rootFS(r) }

// Dir implements [Sandbox].
func (r Root) Dir() string { return r.root.Name() }

// Save implements [Sandbox].
func (Root) Save(context.Context) (string, error) { return "", nil }

// Close implements [Sandbox].
func (r Root) Close() error { return r.root.Close() }

// Lend implements [Writable].
func (r Root) Lend(use func(dir string) error) error { return use(r.Dir()) }

// Resolve implements [Sandbox].
func (r Root) Resolve(name string) string { return resolve(r.FS(), name) }

// WriteFile implements [Writable].
func (r Root) WriteFile(_ context.Context, name string, data []byte) error {
	name, err := Follow(r.FS(), name)
	if err != nil {
		return err
	}
	old, err := r.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = r.root.MkdirAll(path.Dir(name), 0o755)
	case err != nil:
	case old.IsDir():
		err = syscall.EISDIR
	case !old.Mode().IsRegular():
		err = errors.New("is not a regular file")
	case old.Mode()&0o200 == 0:
		err = errors.New("is read-only")
	}
	if err != nil {
		return err
	}

	draft := path.Join(path.Dir(name), ".draft-"+rand.Text())
	file, err := r.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err = inherit(file, old); err == nil {
		_, err = file.Write(data)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = r.root.Rename(draft, name)
	}
	if err != nil {
		_ = r.root.Remove(draft) // The first error says more.
	}
	return err
}

// inherit gives a file the mode of the one that it replaces, if any, and its owner if we may.
func inherit(file *os.File, old fs.FileInfo) error {
	if old == nil {
		return nil
	}
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
	return file.Chmod(old.Mode().Perm())
}

// rootFS is [os.Root.FS], except that opening a FIFO does not wait for a writer.
type rootFS struct{ root *os.Root }

func (r rootFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	file, err := r.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (r rootFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(r.root.FS(), name) }
func (r rootFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.root.FS(), name) }

// ReadLink also takes a name that is not UTF-8, to which another link may lead.
func (r rootFS) ReadLink(name string) (string, error) { return r.root.Readlink(name) }
