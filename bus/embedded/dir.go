package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// streamsDir is where in the data directory the server keeps its streams.
const streamsDir = "jetstream/$G/streams"

// claimDir makes the data directory and locks it, since two servers would corrupt each other's
// files. The lock ends with the process, however that ends.
func claimDir(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	// Conversations must not be committed by accident, but a directory with other things in it is
	// not ours to hide or close off.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		if err := errors.Join(os.Chmod(dir, 0o700), os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)); err != nil {
			return nil, err
		}
	}
	lock, err := openLocked(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("the data directory %s is in use by another process", dir)
	}
	if err != nil {
		return nil, err
	}
	return lock.Close, nil
}

// openLocked fails with [syscall.EWOULDBLOCK] if someone else has the lock.
func openLocked(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// syncStreams syncs what a crashed server had written and not yet synced. A writer that sends it again
// will find it there, and take it for stored.
func syncStreams(dir string) error {
	blocks, err := fs.Glob(os.DirFS(dir), streamsDir+"/*/msgs/*.blk")
	for _, name := range blocks {
		block, err := os.Open(filepath.Join(dir, name))
		if err == nil {
			err = errors.Join(block.Sync(), block.Close())
		}
		if err != nil {
			return fmt.Errorf("sync the store: %w", err)
		}
	}
	return err
}
