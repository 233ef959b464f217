package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Local returns a factory for directories on this machine, listed by tenant and then by name.
// Neither ".." nor a symbolic link leads out of one. A spec with no workspace gets [Empty].
func Local(dirs map[string]map[string]string) Factory {
	return func(_ context.Context, spec Spec) (Sandbox, error) {
		if spec.Workspace == "" {
			return Empty(), nil
		}
		dir, ok := dirs[spec.Tenant][spec.Workspace]
		if !ok {
			return nil, fmt.Errorf("this worker lists no workspace %q for the tenant %q", spec.Workspace, spec.Tenant)
		}
		root, err := openRoot(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot open the directory of the workspace %q: %w", spec.Workspace, err)
		}
		return local{root}, nil
	}
}

// openRoot opens dir by its absolute path, which it keeps out of its error.
func openRoot(dir string) (*os.Root, error) {
	if dir == "" {
		return nil, fs.ErrNotExist // Abs would make it the current directory.
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	return root, err
}

type local struct{ root *os.Root }

func (l local) FS() fs.FS    { return rootFS(l) }
func (l local) Dir() string  { return l.root.Name() }
func (l local) Close() error { return l.root.Close() }

func (local) Resolve(string) string                { return "." }
func (local) Save(context.Context) (string, error) { return "", nil }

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
func (r rootFS) ReadLink(name string) (string, error)   { return fs.ReadLink(r.root.FS(), name) }
