// Package scratch makes private directories that do not outlast their process for long: each is
// locked while it is in use, and [Sweep] removes those whose owner has died.
package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Area returns the directory that holds all of this user's scratch directories.
func Area() string { return filepath.Join(os.TempDir(), "flowfleet-"+strconv.Itoa(os.Geteuid())) }

// A Dir is a scratch directory.
type Dir struct {
	// Path is absolute, and leads through no symbolic link.
	Path string
	// lock is held on Path's parent, which is out of reach of whoever is given Path.
	lock *os.File
}

// New makes an empty directory with the given base name.
func New(name string) (*Dir, error) {
	if err := os.MkdirAll(Area(), 0o700); err != nil {
		return nil, err
	}
	area, err := lockArea(syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer area.Close() //nolint:errcheck // It is only a lock.
	parent, err := os.MkdirTemp(area.Name(), "")
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: filepath.Join(parent, name)}
	if d.lock, err = lock(parent, syscall.LOCK_EX); err != nil {
		return nil, err
	}
	if err := os.Mkdir(d.Path, 0o700); err != nil {
		return nil, errors.Join(err, d.Remove())
	}
	return d, nil
}

// Remove deletes the directory and all that is in it.
func (d *Dir) Remove() error {
	defer d.lock.Close() //nolint:errcheck // It is only a lock.
	area, err := os.OpenRoot(filepath.Dir(d.lock.Name()))
	if err != nil {
		return err
	}
	return errors.Join(RemoveAll(area, filepath.Base(d.lock.Name())), area.Close())
}

// RemoveAll is [os.Root.RemoveAll], even for directories that have been made read-only.
func RemoveAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if errors.Is(err, fs.ErrPermission) {
		err = errors.Join(unprotect(root, name), root.RemoveAll(name))
	}
	return err
}

func unprotect(parent *os.Root, name string) error {
	if err := parent.Chmod(name, 0o700); err != nil {
		return err
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // It holds no data.
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if err == nil && entry.IsDir() {
			err = unprotect(dir, entry.Name())
		}
	}
	return err
}

// Sweep removes the directories of processes that have died.
func Sweep() error {
	// The lock keeps out New, whose directory is unlocked for a moment.
	area, err := lockArea(syscall.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	names, err := area.Readdirnames(0)
	var dead []Dir
	for _, name := range names {
		if held, err := lock(filepath.Join(area.Name(), name), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			dead = append(dead, Dir{lock: held})
		}
	}
	err = errors.Join(err, area.Close())
	for _, d := range dead {
		err = errors.Join(err, d.Remove())
	}
	return err
}

// lockArea makes sure that the area is ours alone, since anyone could have taken its name.
func lockArea(how int) (*os.File, error) {
	info, err := os.Lstat(Area())
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || !info.IsDir() || info.Mode()&0o077 != 0 {
		return nil, fmt.Errorf("%s is not a private directory of this user; remove it, or set TMPDIR", Area())
	}
	dir, err := filepath.Abs(Area())
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	return lock(dir, how)
}

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
