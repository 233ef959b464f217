package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// Linux has a file system in memory there. Elsewhere batches are staged on disk.
const stagingArea, stagingNames = "/dev/shm", "flowfleet-batches-*"

// A staging is a private directory in memory, linked to where the server gathers each atomic batch.
//
// On disk that costs five syncs besides the one that stores the batch. All they buy is that a batch is
// completed after a crash. Ours need not be: none of its writes has been acknowledged, and each stands alone.
type staging struct {
	dataDir string

	mu sync.Mutex
	// dir is locked, to show that its owner lives.
	dir    *os.File
	link   string
	closed bool
}

// ensure is called for each batch, since the directory can be removed, and its name then taken by anyone.
func (s *staging) ensure(stream string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	if s.linked() {
		return nil
	}
	s.link = filepath.Join(s.dataDir, "jetstream", "$G", "streams", stream, "batches")
	if err := s.remove(); err != nil {
		return err
	}
	path, err := os.MkdirTemp(stagingArea, stagingNames)
	if err == nil {
		s.dir, err = lockStaging(path)
	}
	if err != nil {
		return err
	}
	return os.Symlink(path, s.link)
}

func (s *staging) linked() bool {
	ours, err := s.dir.Stat()
	target, unreachable := os.Stat(s.link)
	return err == nil && unreachable == nil && os.SameFile(ours, target)
}

func (s *staging) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.remove()
}

func (s *staging) remove() error {
	err := os.RemoveAll(s.link)
	if dir := s.dir; dir != nil {
		s.dir, err = nil, errors.Join(err, os.RemoveAll(dir.Name()), dir.Close())
	}
	return err
}

// sweepStagings removes what crashed servers have left, as far as it may.
func sweepStagings() {
	paths, _ := filepath.Glob(filepath.Join(stagingArea, stagingNames))
	for _, path := range paths {
		if dir, err := lockStaging(path); err == nil {
			_ = errors.Join(os.RemoveAll(path), dir.Close())
		}
	}
}

func lockStaging(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}
