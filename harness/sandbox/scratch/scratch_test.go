package scratch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestSweepRemovesOnlyWhatNobodyHolds(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	check.OK(t, Sweep())
	live, err := New("live")
	check.OK(t, err)
	dead, err := New("dead")
	check.OK(t, err)
	check.OK(t, os.MkdirAll(filepath.Join(dead.Path, "a/b"), 0o700))
	check.OK(t, os.Chmod(filepath.Join(dead.Path, "a"), 0))
	check.OK(t, dead.lock.Close()) // as the kernel does when a process dies

	check.OK(t, Sweep())
	left, _ := filepath.Glob(Area() + "/*/*")
	check.Equal(t, "directories left", len(left), 1)
	check.Equal(t, "the one left", filepath.Base(left[0]), "live")

	check.OK(t, live.Remove())
	left, _ = filepath.Glob(Area() + "/*")
	check.Equal(t, "directories left", len(left), 0)
}

func TestAnAreaThatOthersCanReadIsRefused(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	check.OK(t, os.Mkdir(Area(), 0o700))
	check.OK(t, os.Chmod(Area(), 0o777))
	if _, err := New("x"); err == nil {
		t.Error("New used it")
	}
}
