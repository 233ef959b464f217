//go:build amd64 || arm64

package jail

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A question is the kernel's struct seccomp_notif: a system call that waits for the supervisor.
type question struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// An answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// judgeCalls answers the filter's questions. If it stops, the calls that it would judge fail.
func (s *supervisor) judgeCalls(listener int) {
	defer unix.Close(listener) //nolint:errcheck // Nothing is written to it.
	for {
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		// Either ioctl fails if the caller has been killed meanwhile.
		var q question
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q))); errno == 0 {
			a := s.judge(&q)
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&a)))
		}
	}
}

func (s *supervisor) judge(q *question) answer {
	var err error
	first := int(int32(q.args[0]))
	switch call, ok := metadataCalls[int(q.number)]; {
	case ok:
		err = s.changeMetadata(q, call)
	case q.number == unix.SYS_SOCKET:
		s.denied.add(socketKind(first))
		err = unix.EACCES
	case ours(first):
		return answer{id: q.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	case first != -1 && errors.Is(unix.Kill(first, 0), unix.ESRCH):
		err = unix.ESRCH
	default:
		s.denied.add("a signal to a process outside the sandbox")
		err = unix.EPERM
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if err != nil && !ok {
		errno = unix.EPERM
	}
	return answer{id: q.id, errno: -int32(errno)}
}

func socketKind(family int) string {
	switch family {
	case unix.AF_INET, unix.AF_INET6:
		return "a network socket"
	case unix.AF_UNIX:
		return "a Unix socket"
	default:
		return fmt.Sprintf("a socket of family %d", family)
	}
}

// ours reports whether the target of a signal, as kill(2) takes it, is inside the sandbox.
func ours(target int) bool {
	if target < 0 {
		for pid := range descendants() {
			if group, err := unix.Getpgid(pid); err == nil && group == -target {
				return true
			}
		}
		return false
	}
	for pid := target; pid > 0; {
		if pid = int(sumStatus(fmt.Sprintf("/proc/%d", pid), "PPid")); pid == os.Getpid() {
			return true
		}
	}
	return target == 0 // the caller's own group
}
