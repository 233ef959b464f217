//go:build amd64 || arm64

package jail

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

// role makes the test binary play a part: a probe inside the sandbox, a caller that is to be killed,
// or these same tests as another user.
const role = "JAIL_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(role) {
	case "probe":
		probe()
		syscall.Exit(0)
	case "caller":
		_, _ = new(Policy).Run(context.Background(), shell(os.Args[1], os.Args[2], os.Stdout))
	default:
		m.Run()
	}
}

// TestAsTheOtherKindOfUser runs the tests again: as nobody if this is root, and else as root of a
// user namespace.
func TestAsTheOtherKindOfUser(t *testing.T) {
	if os.Getenv(role) != "" {
		return
	}
	self, err := os.Open(executable()) // That user may have no way to it by its path.
	check.OK(t, err)
	defer self.Close() //nolint:errcheck // It was only read.
	cmd := exec.CommandContext(t.Context(), "/proc/self/fd/3", "-test.timeout=2m")
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{role + "=other", "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}, []*os.File{self}
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil && os.Geteuid() != 0 {
		t.Skipf("this user cannot be root even in a namespace (%v); run the tests as root to cover both", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// A yard is a workspace, and beside it a directory with a secret that the same user owns.
type yard struct{ workspace, outside, secret string }

func newYard(t testing.TB) yard {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	check.OK(t, err)
	y := yard{parent + "/workspace", parent + "/outside", parent + "/outside/secret"}
	check.OK(t, os.Mkdir(y.workspace, 0o755))
	check.OK(t, os.Mkdir(y.outside, 0o755))
	check.OK(t, os.WriteFile(y.secret, []byte("s3cret"), 0o644))
	return y
}

func (y yard) run(t testing.TB, policy Policy, script string) (string, Result) {
	t.Helper()
	var out strings.Builder
	result, err := policy.Run(t.Context(), shell(y.workspace, script, &out))
	check.OK(t, err)
	return out.String(), result
}

func shell(dir, script string, output io.Writer) Command {
	return Command{Argv: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dirs: []string{dir}, Output: output}
}
