package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// A session is the sandbox of one attempt at a run. Until a tool uses it, it is only a state.
type session struct {
	cache *Cache
	owner Owner
	blobs Blobs
	// ctx is the attempt's, for the methods that restore the files and take none.
	ctx context.Context

	mu    sync.Mutex
	state string
	tree  *Tree
	dir   *directory
	// restored means that dir holds tree, apart from what tools have done since.
	restored bool
	// lent counts the tools that have the directory now, and touched says that one has had it since
	// the last save. Whoever calls Dir never gives it back.
	lent           int
	touched, given bool
	// lost is why Dir had nothing to give, for Save to report.
	lost   error
	closed bool
}

// open restores the files if that is still to do. The caller holds the lock.
func (s *session) open() (sandbox.Root, error) {
	if s.closed {
		return sandbox.Root{}, fs.ErrClosed
	}
	if !s.restored {
		if err := s.restore(); err != nil {
			return sandbox.Root{}, fmt.Errorf("the workspace cannot be restored: %v", err) //nolint:errorlint // Tools show only the innermost error.
		}
		s.restored = true
	}
	return sandbox.FromRoot(s.dir.root), nil
}

func (s *session) restore() (err error) {
	if s.dir == nil {
		s.dir, s.tree = s.cache.take(s.owner)
	}
	if s.tree == nil || s.tree.State() != s.state {
		if s.tree, err = Load(s.ctx, s.blobs, s.state); err != nil {
			return err
		}
	}
	if s.dir == nil {
		if s.dir, err = newDirectory(); err != nil {
			return err
		}
	}
	return s.dir.restore(s.ctx, s.tree)
}

// settle follows an attempt to save. What could not be saved is undone, so that this worker shows
// no file that the next would lack.
func (s *session) settle(err error) error {
	if err == nil {
		s.state = s.tree.State()
		return nil
	}
	s.restored = false
	_, _ = s.open() // If this fails too, the next use tries again.
	return err
}

func (s *session) FS() fs.FS {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := s.open()
	if err != nil {
		return failedFS{err}
	}
	return root.FS()
}

func (s *session) Resolve(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := s.open()
	if err != nil {
		return "."
	}
	return root.Resolve(path)
}

func (s *session) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := s.open()
	if err != nil {
		if s.state != "" { // With no files to miss, a tool that never wanted them must not fail.
			s.lost = err
		}
		return ""
	}
	s.given = true
	return root.Dir()
}

func (s *session) Lend(use func(dir string) error) error {
	s.mu.Lock()
	root, err := s.open()
	s.lent++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lent, s.touched = s.lent-1, true
	}()
	if err != nil {
		return err
	}
	return root.Lend(use)
}

// WriteFile stores the file at once. Were that left to Save, the failure of a call beside this one
// could undo a write that had been reported as done.
func (s *session) WriteFile(ctx context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := s.open()
	if err != nil {
		return err
	}
	if name, err = sandbox.Follow(root.FS(), name); err != nil {
		return err
	}
	if err := root.WriteFile(ctx, name, data); err != nil {
		s.touched = true // It may have made directories.
		return err
	}
	// Off Linux the file may be known by a name in another case.
	if s.touched || s.given || runtime.GOOS != "linux" {
		err = s.saveAll(ctx)
	} else {
		err = s.settle(s.dir.saveFile(ctx, s.tree, name))
	}
	if err != nil {
		return fmt.Errorf("the write was undone: %v", err) //nolint:errorlint // As in open.
	}
	return nil
}

func (s *session) Save(ctx context.Context) (state string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restored && !s.closed && (s.touched || s.given || s.lent > 0) {
		err = s.saveAll(ctx)
	} else {
		err, s.lost = s.lost, nil
	}
	return s.state, err
}

func (s *session) saveAll(ctx context.Context) error {
	s.touched = false
	return s.settle(s.dir.saveAll(ctx, s.tree))
}

func (s *session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.dir
	s.closed, s.dir = true, nil
	switch {
	case dir == nil:
	case s.restored && s.lent == 0:
		s.cache.keep(s.owner, dir, s.tree)
	default:
		return dir.remove()
	}
	return nil
}

// failedFS is a workspace that could not be restored.
type failedFS struct{ err error }

func (f failedFS) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: f.err}
}
