//go:build amd64 || arm64

package jail

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that first covered truncation, TCP and signals.
const (
	landlockTruncate = 3
	landlockTCP      = 4
	landlockSignals  = 6
)

func checkKernel(network bool) error {
	switch version, err := ll.LandlockGetABIVersion(); {
	case err != nil:
		return fmt.Errorf("the kernel does not offer Landlock, or a container's profile blocks it (%w)", err)
	case version < landlockTruncate:
		return errors.New("the kernel's Landlock is too old; the sandbox needs Linux 6.2 or later")
	case version < landlockTCP && network:
		return errors.New("the kernel's Landlock is too old to grant TCP ports; that needs Linux 6.7 or later")
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return fmt.Errorf("the sandbox needs /proc to list a process's children: %w", err)
	}
	return nil
}

// scopesSignals goes by the same rule as the library, which shuns the scope until it was mended.
func scopesSignals() bool {
	const scopeErratum = 1 << 1
	version, _ := ll.LandlockGetABIVersion()
	mended, err := ll.LandlockGetErrata()
	return version >= landlockSignals && err == nil && mended&scopeErratum != 0
}

// executable is right even if the file has since been replaced.
func executable() string { return "/proc/self/exe" }

// start confines one thread and forks the program from it. The supervisor's other threads stay
// outside, where the program cannot reach them.
func (s *supervisor) start() (pid int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	attributes := syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if s.Off {
		return s.fork(attributes)
	}
	// Descriptors that the caller itself inherited are not closed on exec.
	if err := unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, err
	}
	var listener int
	err = onOwnThread(func() (err error) {
		if err := s.restrictAccess(); err != nil {
			return fmt.Errorf("landlock: %w", err)
		}
		if listener, err = s.filter().install(); err != nil {
			return fmt.Errorf("seccomp: %w", err)
		}
		pid, err = s.fork(attributes)
		return err
	}, func() { select {} }) // The program dies with the thread that forked it.
	if err != nil {
		return 0, err
	}
	return pid, onOwnThread(func() error { return nil }, func() { s.judgeCalls(listener) })
}

// onOwnThread runs first and then next on a thread that has none of root's capabilities and can
// gain none. It waits only for first.
func onOwnThread(first func() error, next func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good
		var none [2]unix.CapUserData
		err := errors.Join(
			unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
			unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		)
		if err == nil {
			err = first()
		}
		if done <- err; err == nil {
			next()
		}
	}()
	return <-done
}

// restrictAccess puts this thread under Landlock. The filter makes up for what older kernels lack.
func (p *plan) restrictAccess() error {
	const dnsPort = 53
	rules := []landlock.Rule{landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full").IgnoreIfMissing()}
	grant := func(paths []string, dirs, files func(...string) landlock.FSRule) {
		for _, path := range paths {
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				rules = append(rules, dirs(path).IgnoreIfMissing())
			} else if err == nil && info.Mode().Type() != os.ModeSymlink {
				rules = append(rules, files(path).IgnoreIfMissing())
			}
		}
	}
	grant(p.Read, landlock.RODirs, landlock.ROFiles)
	grant(p.Write, func(dirs ...string) landlock.FSRule { return landlock.RWDirs(dirs...).WithRefer() }, landlock.RWFiles)
	for _, port := range p.TCPPorts {
		rules = append(rules, landlock.ConnectTCP(port))
	}
	if len(p.TCPPorts) > 0 {
		rules = append(rules, landlock.BindUDP(0), landlock.ConnectSendUDP(dnsPort))
	}
	config := landlock.V10
	if p.JudgeSignals {
		config.Scoped = 0
	}
	ruleset, flags, err := config.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset) //nolint:errcheck // It is in force by then.
	return ll.LandlockRestrictSelf(ruleset, flags)
}
