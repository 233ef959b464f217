//go:build amd64 || arm64

package jail

import (
	"os"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// newestCall is the last system call that these rules were written against. Later ones could do
// anything, so they do not exist.
const newestCall = unix.SYS_MSEAL

// filter closes what Landlock and the lack of capabilities leave open. It must be called on the
// thread that it is for. ENOSYS is the answer wherever programs have another way to fall back on.
func (p *plan) filter() filter {
	var f filter
	f.when(unix.SECCOMP_RET_KILL_PROCESS, condition{archOffset, ^uint32(0), bpf.JumpNotEqual, auditArch})
	f.when(fail(unix.ENOSYS), condition{numberOffset, ^uint32(0), bpf.JumpGreaterThan, newestCall})
	f.guardKernel()
	f.guardFiles()
	f.guardProcesses(p.JudgeSignals)
	f.guardSockets(len(p.TCPPorts) > 0)
	f.when(allow)
	return f
}

func (f *filter) guardKernel() {
	// These take their arguments, or do their work, where a filter cannot see.
	f.calls(fail(unix.ENOSYS), unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		unix.SYS_CLONE3, unix.SYS_OPENAT2)
	// These hold memory that is no process's.
	f.calls(fail(unix.ENOSYS), unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET)
	// These are shared by all of a user's processes, or by all the machine's.
	f.calls(fail(unix.EPERM), unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_SYSLOG, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD)
	// A user namespace would give the capabilities back.
	f.calls(fail(unix.EPERM), unix.SYS_SETNS)
	f.call(unix.SYS_UNSHARE, fail(unix.EPERM), argHas(0, unix.CLONE_NEWUSER))
	f.call(unix.SYS_CLONE, fail(unix.EPERM), argHas(0, unix.CLONE_NEWUSER))
}

// guardFiles covers what can be done to a file without opening it for writing.
func (f *filter) guardFiles() {
	for number := range metadataCalls {
		f.call(number, ask)
	}
	f.calls(fail(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_GETXATTR, unix.SYS_LGETXATTR,
		unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FALLOCATE)
	// A watch would tell the names of files anywhere.
	f.calls(fail(unix.ENOSYS), unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_FANOTIFY_INIT)
	f.call(unix.SYS_FCNTL, fail(unix.EPERM), argIs(1, unix.F_SETLEASE))

	// Of the ioctls, only those of terminals and descriptors. Others set a file's flags.
	f.call(unix.SYS_IOCTL, allow, argIs(1, 'T'<<8).under(^uint32(0xff)))
	f.call(unix.SYS_IOCTL, fail(unix.ENOTTY))

	// Nothing leaves a set-user-ID program behind.
	f.call(unix.SYS_OPENAT, fail(unix.EPERM), argHas(2, creating), argHas(3, setID))
	f.call(unix.SYS_MKNODAT, fail(unix.EPERM), argHas(2, setID))
	f.guardOldCalls()
}

const (
	creating = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	setID    = unix.S_ISUID | unix.S_ISGID
)

// signalCalls each take a process or a thread first.
var signalCalls = []int{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}

func (f *filter) guardProcesses(judgeSignals bool) {
	f.calls(fail(unix.EPERM), unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_KCMP,
		unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES)
	f.calls(fail(unix.ENOSYS), unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_GETFD, unix.SYS_PIDFD_SEND_SIGNAL)

	// A process may change its own limits and priority, and no other's.
	for _, number := range []int{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER,
	} {
		f.call(number, fail(unix.EPERM), arg(0, bpf.JumpNotEqual, 0))
	}
	f.call(unix.SYS_SETPRIORITY, allow, argIs(0, unix.PRIO_PROCESS), argIs(1, 0))
	f.calls(fail(unix.EPERM), unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET)

	// The kernel signals the owner of a descriptor.
	f.call(unix.SYS_FCNTL, fail(unix.EPERM), argIs(1, unix.F_SETOWN))
	f.call(unix.SYS_FCNTL, fail(unix.EPERM), argIs(1, unix.F_SETOWN_EX))
	for _, number := range signalCalls {
		// To Landlock, this one thread of the supervisor is inside the sandbox.
		f.call(number, fail(unix.EPERM), argIs(0, os.Getpid()))
		f.call(number, fail(unix.EPERM), argIs(0, unix.Gettid()))
		if judgeSignals {
			f.call(number, ask)
		}
	}
}

func (f *filter) guardSockets(network bool) {
	const typeMask = 0xf // without the flags
	// A pair of datagram sockets could send to any address.
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		f.call(unix.SYS_SOCKETPAIR, allow, argIs(0, unix.AF_UNIX), argIs(1, kind).under(typeMask))
	}
	f.calls(fail(unix.EACCES), unix.SYS_SOCKETPAIR, unix.SYS_LISTEN)
	if network {
		// Landlock's ports bind plain TCP only, and only when it connects in the plain way.
		for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
			for kind, protocol := range map[int]int{unix.SOCK_STREAM: unix.IPPROTO_TCP, unix.SOCK_DGRAM: unix.IPPROTO_UDP} {
				f.call(unix.SYS_SOCKET, allow, argIs(0, family), argIs(1, kind).under(typeMask), argIs(2, 0))
				f.call(unix.SYS_SOCKET, allow, argIs(0, family), argIs(1, kind).under(typeMask), argIs(2, protocol))
			}
		}
		f.call(unix.SYS_SENDTO, fail(unix.EOPNOTSUPP), argHas(3, unix.MSG_FASTOPEN))
		f.call(unix.SYS_SENDMSG, fail(unix.EOPNOTSUPP), argHas(2, unix.MSG_FASTOPEN))
		f.call(unix.SYS_SENDMMSG, fail(unix.EOPNOTSUPP), argHas(3, unix.MSG_FASTOPEN))
	} else {
		f.calls(fail(unix.EACCES), unix.SYS_BIND, unix.SYS_CONNECT)
	}
	f.call(unix.SYS_SOCKET, ask) // so that the refusal is on record
}
