package sandbox_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) sandbox.Sandbox {
	t.Helper()
	factory := sandbox.Local(map[string]map[string]string{"acme": {"docs": dir}})
	box, err := factory(t.Context(), sandbox.Spec{Tenant: "acme", Workspace: "docs"})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func TestASessionsOwnWorkspaceIsEmpty(t *testing.T) {
	box, err := sandbox.Local(nil)(t.Context(), sandbox.Spec{Tenant: "acme", Session: "s"})
	must(t, err)
	must(t, fstest.TestFS(box.FS())) // With no names, it checks that there are no files.
	if box.Dir() != "" {
		t.Errorf("Dir = %q, want none", box.Dir())
	}
	must(t, box.Close())
}

func TestFromFS(t *testing.T) {
	must(t, fstest.TestFS(sandbox.FromFS(fstest.MapFS{"a/b": {}}).FS(), "a/b"))
}

func TestLocalServesItsDirectory(t *testing.T) {
	parent := t.TempDir()
	t.Chdir(parent)
	must(t, os.CopyFS("docs", fstest.MapFS{"a.txt": {Data: []byte("a")}, "sub/b.txt": {}}))
	must(t, os.Symlink("../a.txt", "docs/sub/link"))

	box := open(t, "docs")
	must(t, fstest.TestFS(box.FS(), "a.txt", "sub/b.txt", "sub/link"))
	if want := filepath.Join(parent, "docs"); box.Dir() != want {
		t.Errorf("Dir = %q, want %q", box.Dir(), want)
	}
}

func TestLocalIsConfined(t *testing.T) {
	parent := t.TempDir()
	dir, outside := filepath.Join(parent, "docs"), filepath.Join(parent, "outside")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(outside, []byte("private"), 0o600))
	for name, target := range map[string]string{"relative": "../outside", "absolute": outside, "up": ".."} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}

	files := open(t, dir).FS()
	for _, name := range []string{"../outside", outside, "relative", "absolute", "up/outside"} {
		if data, err := fs.ReadFile(files, name); err == nil {
			t.Errorf("read %q from %s", data, name)
		}
		if _, err := fs.Stat(files, name); err == nil {
			t.Errorf("Stat(%s) succeeded", name)
		}
	}
}

func TestLocalDoesNotWaitOnAFIFO(t *testing.T) {
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	file, err := open(t, dir).FS().Open("pipe")
	must(t, err)
	must(t, file.Close())
}

func TestLocalRefusals(t *testing.T) {
	dir := t.TempDir()
	factory := sandbox.Local(map[string]map[string]string{
		"acme": {"docs": dir, "gone": filepath.Join(dir, "gone"), "blank": ""},
	})
	for _, tt := range []struct {
		spec    sandbox.Spec
		missing bool
	}{
		{sandbox.Spec{Tenant: "acme", Workspace: "other"}, false},
		{sandbox.Spec{Tenant: "rival", Workspace: "docs"}, false},
		{sandbox.Spec{Tenant: "acme", Workspace: "gone"}, true},
		{sandbox.Spec{Tenant: "acme", Workspace: "blank"}, true},
	} {
		_, err := factory(t.Context(), tt.spec)
		if err == nil || !strings.Contains(err.Error(), tt.spec.Workspace) || strings.Contains(err.Error(), dir) ||
			errors.Is(err, fs.ErrNotExist) != tt.missing {
			t.Errorf("%+v: error %v, want one that names the workspace and not its directory", tt.spec, err)
		}
	}
}
