package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// StagingArea is where Linux has a file system in memory. Without it, batches are staged on disk.
const StagingArea = "/dev/shm"

const (
	stagingNames = "flowfleet-batches-*"
	// stagingRoom is for several of the largest batches. The server never forgets one that ran out of room.
	stagingRoom = 32 << 20
)

var errNoStaging = errors.New("batches are staged on disk")

// A staging is a private directory in memory, linked to where the server gathers each atomic batch.
//
// On disk that costs five syncs besides the one that stores the batch. All they buy is that a batch is
// completed after a crash. Ours need not be: none of its writes has been acknowledged, and each stands alone.
type staging struct {
	dataDir string

	mu sync.Mutex
	// dir is locked, to show that its owner lives.
	dir     *os.File
	link    string
	allowed bool
}

// ensure is called for each batch, since the directory can be removed, and its name then taken by anyone.
func (s *staging) ensure(stream string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.allowed || !hasRoom() {
		if s.dir == nil {
			return errNoStaging
		}
		return errors.Join(errNoStaging, s.remove())
	}
	if s.linked() {
		return nil
	}
	s.link = filepath.Join(s.dataDir, streamsDir, stream, "batches")
	if err := s.remove(); err != nil {
		return err
	}
	path, err := os.MkdirTemp(StagingArea, stagingNames)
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

func hasRoom() bool {
	var fs syscall.Statfs_t
	return syscall.Statfs(StagingArea, &fs) == nil && fs.Bavail*uint64(fs.Bsize) >= stagingRoom //nolint:gosec // A block's size is positive.
}

// allow takes effect with the next batch.
func (s *staging) allow(allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = allowed
}

func (s *staging) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = false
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
	paths, _ := filepath.Glob(filepath.Join(StagingArea, stagingNames))
	for _, path := range paths {
		if dir, err := lockStaging(path); err == nil {
			_ = errors.Join(os.RemoveAll(path), dir.Close())
		}
	}
}

func lockStaging(path string) (*os.File, error) {
	return openLocked(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW)
}
