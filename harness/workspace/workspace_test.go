package workspace_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sourcegraph/conc"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
	"github.com/flowfleet/flowfleet/harness/workspace"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestEveryStateCanBeRestoredAnywhere(t *testing.T) {
	v := newVault(t)
	steps := []string{
		`mkdir -p a/b empty; echo one >a/b/f; : >nothing; seq 200000 >large; ln -s a/b/f link; ln -s /nowhere out`,
		`touch -r a/b/f time; echo two >a/b/f; touch -r time a/b/f`, // the same size and time
		`chmod 755 a/b/f; chmod 750 a; seq 10 >>large; ln large hard`,
		`rm -r a; echo file >a; rm link; mkdir link; echo x >link/in; ln -sfn elsewhere out`,
		`mkfifo pipe; mkdir shut; echo x >shut/f; chmod 0 shut/f shut .`,
		`rm -r ./*`,
	}
	if runtime.GOOS == "linux" {
		steps = append(steps, `mkdir "$(printf 'caf\351')"; echo x >"$(printf 'caf\351/\n\377')"`)
	}
	box := v.open(t, "")
	var states []string
	var wants []map[string]string
	for _, step := range steps {
		sh(t, box, step)
		state := save(t, box)
		states, wants = append(states, state), append(wants, contents(t, box))
		check.Equal(t, "state after no change", save(t, box), state)
		check.Equal(t, "files on a new worker after "+step, contents(t, v.open(t, state)), contents(t, box))
	}

	// One worker's directory goes from any state to any other, and forgets what was not saved.
	cache := newCache(t)
	for _, i := range []int{0, 1, 1, 3, 2, 4, 0, 5, 2} {
		warm := cache.Open(t.Context(), workspace.Owner{}, v, states[i])
		check.Equal(t, "files in a used directory after "+steps[i], contents(t, warm), wants[i])
		sh(t, warm, `echo unsaved >new; [ ! -f large ] || printf X | dd of=large conv=notrunc`)
		check.OK(t, warm.Close())
	}
	other := cache.Open(t.Context(), workspace.Owner{Session: "another"}, v, "")
	check.Equal(t, "another session's files", contents(t, other), nil)
	check.OK(t, other.Close())
}

func TestAnAbsoluteLinkIntoTheWorkspaceSurvivesAMove(t *testing.T) {
	v := newVault(t)
	box := v.open(t, "")
	sh(t, box, `mkdir -p a/b; echo kept >f; ln -s "$PWD/f" a/b/file; ln -s "$PWD" top; ln -s "$PWD-other/f" out`)
	state := save(t, box)
	sh(t, box, "rm f")
	sh(t, v.open(t, state), `grep kept top/a/b/file; readlink out | grep '^/.*-other/f$'`)
}

func TestASubagentStartsWithItsParentsFiles(t *testing.T) {
	v := newVault(t)
	parent := v.open(t, "")
	sh(t, parent, "seq 50000 >a; touch b c d")
	child := v.open(t, save(t, parent))
	v.resetCounts()
	sh(t, child, "cp a copy")
	state := save(t, child)
	check.Equal(t, "puts", v.puts, 1)
	check.Equal(t, "files", contents(t, v.open(t, state)), contents(t, child))
	check.Equal(t, "the parent's files", len(contents(t, parent)), 4)
}

func TestAnUnusedWorkspaceCostsNothing(t *testing.T) {
	v := newVault(t)
	box := v.open(t, "some state")
	check.Equal(t, "state", save(t, box), "some state")
	made, _ := filepath.Glob(scratch.Area())
	check.Equal(t, "reads and directories", v.gets+len(made), 0)

	_, err := fs.ReadFile(box.FS(), "a")
	wantError(t, err, "cannot be restored: no such blob")
	check.Equal(t, "directory", box.Dir(), "")
	_, err = box.Save(t.Context())
	wantError(t, err, "cannot be restored")
}

// attachMany stores a workspace of n files of a kilobyte each.
func attachMany(t testing.TB, v *vault, n int) string {
	files := make([]flow.File, n)
	for i := range files {
		files[i] = flow.File{Path: fmt.Sprintf("src/%d/%d.txt", i/100, i), Data: fmt.Appendf(nil, "%1024d", i)}
	}
	tree, err := workspace.Load(t.Context(), v, "")
	check.OK(t, err)
	check.OK(t, tree.Attach(t.Context(), files))
	return tree.State()
}

func TestCostFollowsWhatChanged(t *testing.T) {
	v := newVault(t)
	state := attachMany(t, v, 500)
	check.Equal(t, "puts for 500 files", v.puts, 2)
	cache := newCache(t)
	box := cache.Open(t.Context(), workspace.Owner{}, v, state)
	atMost := func(what string, got, most int) {
		t.Helper()
		if got > most {
			t.Errorf("%s: %d, want at most %d", what, got, most)
		}
	}

	v.resetCounts()
	var writers conc.WaitGroup
	for i := range 64 {
		writers.Go(func() {
			check.OK(t, box.WriteFile(t.Context(), fmt.Sprint("notes/", i), fmt.Append(nil, i)))
			save(t, box)
		})
	}
	writers.Wait()
	atMost("bytes for each write", v.written/64, 1500)

	sh(t, box, "seq 400000 >log")
	save(t, box)
	v.resetCounts()
	sh(t, box, "echo more >>log; mv src/0 src/moved")
	state = save(t, box)
	atMost("bytes for an append and a rename", v.written, 2*workspace.ChunkBytes)

	want := contents(t, box)
	check.OK(t, box.Close())
	v.resetCounts()
	box = cache.Open(t.Context(), workspace.Owner{}, v, state)
	check.Equal(t, "files", contents(t, box), want)
	check.Equal(t, "gets on the same worker", v.gets, 0)
	check.OK(t, box.Close())
	_, err := workspace.Load(t.Context(), v, state)
	check.OK(t, err)
	atMost("layers", v.gets, 6)
}

func TestWhatCannotBeSavedIsUndone(t *testing.T) {
	v := newVault(t)
	box := v.open(t, "")
	check.OK(t, box.WriteFile(t.Context(), "kept", []byte("kept")))
	state, want := save(t, box), contents(t, box)
	for script, reason := range map[string]string{
		"dd if=/dev/null of=huge bs=1048576 seek=513":   "at most 512 MiB",
		"mkdir -p " + strings.Repeat("123456789/", 103): "longer than 1024 bytes",
		"echo new >new": "the store is down",
	} {
		v.broken = true
		sh(t, box, "echo changed >kept; "+script)
		_, err := box.Save(t.Context())
		wantError(t, err, reason)
		check.Equal(t, "files", contents(t, box), want)
		check.Equal(t, "state", save(t, box), state)
	}
	wantError(t, box.WriteFile(t.Context(), "dir/new", []byte("new\n")), "undone")
	check.Equal(t, "files", contents(t, box), want)

	v.broken = false
	check.OK(t, box.WriteFile(t.Context(), "dir/new", []byte("new\n")))
	check.Equal(t, "files", contents(t, v.open(t, save(t, box))), contents(t, box))
}

func TestIdleDirectoriesAreBounded(t *testing.T) {
	v, cache := newVault(t), newCache(t)
	for i := range 40 {
		box := cache.Open(t.Context(), workspace.Owner{Session: fmt.Sprint(i)}, v, "")
		check.OK(t, box.WriteFile(t.Context(), "f", nil))
		check.OK(t, box.Close())
	}
	count := func() int {
		dirs, _ := filepath.Glob(scratch.Area() + "/*")
		return len(dirs)
	}
	for count() > 32 { // They are removed in the background.
		runtime.Gosched()
	}
	cache.Clear()
	check.Equal(t, "directories", count(), 0)
}
