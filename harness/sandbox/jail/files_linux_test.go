//go:build amd64 || arm64

package jail

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestOrdinaryWorkSucceeds(t *testing.T) {
	out, result := newYard(t).run(t, Policy{}, `set -e
		mkdir -p a/b; printf '#!/bin/sh\necho ran\n' >a/b/run; chmod 4750 a/b/run; a/b/run
		touch -d @1000000000 a/b/run; ln -s b/run a/link; touch -h a/link; ln a/b/run hard; mv a/b c; cp -p c/run a/copy
		tar cf a.tar --owner=123 a; rm -r a; tar xpf a.tar; stat -c '%a %Y' a/copy
		timeout 0.01 sleep 60 || echo $?
		echo x >/dev/null; echo end >/dev/stderr; exit 7`)
	check.Equal(t, "output", out, "ran\n750 1000000000\n124\nend\n")
	check.Equal(t, "exit code", result.ExitCode, 7)
}

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	y := newYard(t)
	t.Setenv("WORKER_KEY", "s3cret")
	inherited, err := syscall.Open(y.secret, syscall.O_RDWR, 0) // not closed on exec
	check.OK(t, err)
	defer syscall.Close(inherited) //nolint:errcheck // It was not written.
	check.OK(t, os.Symlink(y.secret, y.workspace+"/link"))
	check.OK(t, os.Symlink("..", y.workspace+"/up"))
	before, err := os.Stat(y.secret)
	check.OK(t, err)

	worker := "/proc/" + strconv.Itoa(os.Getpid())
	fd := "/fd/" + strconv.Itoa(inherited)
	attempts := []string{
		"ls ../outside", "ls up/", "echo x >../outside/new", "mkdir ../new", "ln -s x ../new", "ln ../outside/secret hard",
		"mv ../outside/secret .", "rm up/outside/secret", "chmod 777 ..", "mknod null c 1 3",
		"printenv WORKER_KEY", "cat /proc/self" + fd, "test -e /proc/self" + fd,
		"cat " + worker + fd, "cat " + worker + "/environ", "cat " + worker + "/cmdline", "cat " + worker + "/root" + y.secret,
	}
	for _, path := range []string{y.secret, "../outside/secret", "link", "up/outside/secret"} {
		for _, command := range []string{"cat", "echo x >>", "truncate -s0", "chmod 777", "chown $(id -u)", "touch -c -d @1"} {
			attempts = append(attempts, command+" "+path)
		}
	}
	var script strings.Builder
	for _, attempt := range attempts {
		script.WriteString("(" + attempt + ") 2>/dev/null && echo 'allowed: " + attempt + "'\n")
	}
	out, result := y.run(t, Policy{}, script.String()+"echo end")
	check.Equal(t, "output", out, "end\n")
	check.Contains(t, strings.Join(result.Denied, ";"), "chmod outside", "chown outside", "utimes outside")
	after, err := os.Stat(y.secret)
	check.OK(t, err)
	check.Equal(t, "time of change", after.Sys().(*syscall.Stat_t).Ctim.Nano(), before.Sys().(*syscall.Stat_t).Ctim.Nano())
}

func TestGrants(t *testing.T) {
	y := newYard(t)
	check.OK(t, os.MkdirAll(y.outside+"/etc/data", 0o755))
	for _, name := range []string{"etc/fleet.yaml", "etc/data/store", "etc/open"} {
		check.OK(t, os.WriteFile(y.outside+"/"+name, nil, 0o644))
	}
	check.OK(t, os.Symlink("fleet.yaml", y.outside+"/etc/alias"))
	hide := []string{y.outside + "/etc/fleet.yaml", y.outside + "/etc/data"}
	const script = `exec 2>/dev/null; cd ../outside
		for f in secret etc/open etc/fleet.yaml etc/alias etc/data/store; do
			cat $f >/dev/null && printf r; (: >>$f) && printf w; chmod 644 $f && printf m; printf ,
		done`
	for want, policy := range map[string]Policy{
		",,,,,":                {},
		"r,,,,,":               {Read: []string{y.secret}},
		"r,r,r,r,r,":           {Read: []string{y.outside}},
		",r,r,r,r,":            {Read: []string{y.outside, y.outside + "/etc"}, Hide: []string{y.outside}},
		",r,,,,":               {Read: []string{y.outside + "/etc"}, Private: append([]string{"/", y.outside + "/etc"}, hide...)},
		"r,r,,,,":              {Read: []string{y.outside}, Hide: hide},
		"rwm,rwm,,,,":          {Write: []string{y.outside}, Hide: hide},
		"rwm,rwm,rwm,rwm,rwm,": {Off: true},
	} {
		if got, _ := y.run(t, policy, script); got != want {
			t.Errorf("%+v allows %s, want %s", policy, got, want)
		}
	}
}

func TestASystemPathCanBeHidden(t *testing.T) {
	const script = `exec 2>/dev/null; for f in /etc/passwd /proc/meminfo /proc/cpuinfo; do head -c0 $f && printf r; printf ,; done`
	out, _ := newYard(t).run(t, Policy{Hide: []string{"/etc", "/proc/meminfo"}}, script)
	check.Equal(t, "readable", out, ",,r,")
}
