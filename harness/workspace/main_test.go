package workspace_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/workspace"
	"github.com/flowfleet/flowfleet/internal/check"
)

// A vault stands in for the store, and counts what passes.
type vault struct {
	mu                  sync.Mutex
	blobs               map[string][]byte
	puts, gets, written int
	broken              bool
}

func newVault(t testing.TB) *vault {
	t.Setenv("TMPDIR", t.TempDir())
	return &vault{blobs: map[string][]byte{}}
}

func (v *vault) resetCounts() { v.puts, v.gets, v.written = 0, 0, 0 }

func (v *vault) Put(_ context.Context, data []byte) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.broken {
		return "", errors.New("the store is down")
	}
	ref := fmt.Sprintf("%x", sha256.Sum256(data))
	v.blobs[ref], v.puts, v.written = slices.Clone(data), v.puts+1, v.written+len(data)
	return ref, nil
}

func (v *vault) Get(_ context.Context, ref string) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.gets++
	if data, ok := v.blobs[ref]; ok {
		return data, nil
	}
	return nil, errors.New("no such blob")
}

func newCache(t testing.TB) *workspace.Cache {
	cache := new(workspace.Cache)
	t.Cleanup(cache.Clear)
	return cache
}

// open opens a state as a worker would that has never seen it.
func (v *vault) open(t testing.TB, state string) sandbox.Writable {
	box := newCache(t).Open(t.Context(), workspace.Owner{}, v, state)
	t.Cleanup(func() { check.OK(t, box.Close()) })
	return box
}

func sh(t testing.TB, box sandbox.Writable, script string) {
	t.Helper()
	check.OK(t, box.Lend(func(dir string) error {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}))
}

func save(t testing.TB, box sandbox.Sandbox) string {
	t.Helper()
	state, err := box.Save(t.Context())
	check.OK(t, err)
	return state
}

// contents describes all that a workspace should keep of what is on its disk.
func contents(t testing.TB, box sandbox.Writable) map[string]string {
	t.Helper()
	found := map[string]string{}
	check.OK(t, box.Lend(func(dir string) error {
		return filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err != nil || path == dir {
				return err
			}
			about := info.Mode().String()
			if target, err := os.Readlink(path); err == nil {
				about = "-> " + target
			} else if data, err := os.ReadFile(path); err == nil {
				about += fmt.Sprintf(" %d %x", info.ModTime().UnixNano(), sha256.Sum256(data))
			}
			found[path[len(dir)+1:]] = about
			return nil
		})
	}))
	return found
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	check.Contains(t, fmt.Sprint(err), part)
}
