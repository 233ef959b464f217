package jail

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// oldMetadataCalls are those that newer architectures do without.
var oldMetadataCalls = map[int]metadataCall{
	unix.SYS_CHMOD:  {change: chmod, dir: absent, path: 0, value: 1, flags: absent},
	unix.SYS_CHOWN:  {change: chown, dir: absent, path: 0, value: 1, flags: absent},
	unix.SYS_LCHOWN: {change: chown, dir: absent, path: 0, value: 1, flags: absent, noFollow: true},
}

func (f *filter) guardOldCalls() {
	f.calls(fail(unix.ENOSYS), unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT, unix.SYS_INOTIFY_INIT)
	f.call(unix.SYS_OPEN, fail(unix.EPERM), argHas(1, creating), argHas(2, setID))
	f.call(unix.SYS_CREAT, fail(unix.EPERM), argHas(1, setID))
	f.call(unix.SYS_MKNOD, fail(unix.EPERM), argHas(1, setID))
}
