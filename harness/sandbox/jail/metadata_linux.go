//go:build amd64 || arm64

package jail

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A change is something that is done to a file's metadata, of which Landlock knows nothing.
type change string

const (
	chmod  change = "chmod"
	chown  change = "chown"
	utimes change = "utimes"
)

// A metadataCall says which of a system call's arguments is which.
type metadataCall struct {
	change                  change
	dir, path, value, flags int
	noFollow                bool
}

// absent is the place of an argument that a call does not have.
const absent = -1

var metadataCalls = func() map[int]metadataCall {
	calls := map[int]metadataCall{
		unix.SYS_FCHMOD:    {change: chmod, dir: 0, path: absent, value: 1, flags: absent},
		unix.SYS_FCHMODAT:  {change: chmod, dir: 0, path: 1, value: 2, flags: absent},
		unix.SYS_FCHMODAT2: {change: chmod, dir: 0, path: 1, value: 2, flags: 3},
		unix.SYS_FCHOWN:    {change: chown, dir: 0, path: absent, value: 1, flags: absent},
		unix.SYS_FCHOWNAT:  {change: chown, dir: 0, path: 1, value: 2, flags: 4},
		unix.SYS_UTIMENSAT: {change: utimes, dir: 0, path: 1, value: 2, flags: 3},
	}
	maps.Copy(calls, oldMetadataCalls)
	return calls
}()

// changeMetadata makes a call on the program's behalf, if the file is one that it may write. It
// checks and changes one open file: were the call let through, its path could change in between.
func (s *supervisor) changeMetadata(q *question, call metadataCall) error {
	fd, err := q.open(call)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // It is only a path.
	file := fmt.Sprintf("/proc/self/fd/%d", fd)
	path, err := os.Readlink(file)
	if err != nil {
		return err
	}
	if !withinAny(path, s.Write) {
		s.denied.add(string(call.change) + " outside the workspace")
		return unix.EPERM
	}
	switch value := q.args[call.value]; call.change {
	case chmod:
		return unix.Chmod(file, uint32(value)&^setID)
	case utimes:
		if value == 0 {
			return unix.UtimesNano(file, nil)
		}
		var times [2]unix.Timespec
		raw := unsafe.Slice((*byte)(unsafe.Pointer(&times)), unsafe.Sizeof(times))
		if n, err := q.read(value, raw); err != nil || n < len(raw) {
			return unix.EFAULT
		}
		return unix.UtimesNano(file, times[:])
	default:
		return nil // Files have one owner here, but tar and cp -p fail if they are told so.
	}
}

// open finds the file that a call means, as its caller sees it.
func (q *question) open(call metadataCall) (fd int, err error) {
	caller := fmt.Sprintf("/proc/%d/", q.thread)
	dir := caller + "cwd"
	if call.dir != absent && int32(q.args[call.dir]) != unix.AT_FDCWD {
		dir = fmt.Sprintf("%sfd/%d", caller, int32(q.args[call.dir]))
	}
	const mode = unix.O_PATH | unix.O_CLOEXEC
	if call.path == absent || q.args[call.path] == 0 {
		return unix.Open(dir, mode, 0)
	}
	path, err := q.readString(q.args[call.path])
	if err != nil {
		return 0, err
	}
	var flags uint64
	if call.flags != absent {
		flags = q.args[call.flags]
	}
	switch rest, own := strings.CutPrefix(path, "/proc/self/"); {
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		return unix.Open(dir, mode, 0)
	case own:
		path = caller + rest
	case path != "" && path[0] != '/':
		path = dir + "/" + path
	}
	if call.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		return unix.Open(path, mode|unix.O_NOFOLLOW, 0)
	}
	return unix.Open(path, mode, 0)
}

func (q *question) readString(address uint64) (string, error) {
	buf := make([]byte, unix.PathMax)
	n, err := q.read(address, buf)
	if err != nil {
		return "", err
	}
	text, _, ended := bytes.Cut(buf[:n], []byte{0})
	if !ended {
		return "", unix.ENAMETOOLONG
	}
	return string(text), nil
}

// read copies from the caller's memory, as far as that is mapped.
func (q *question) read(address uint64, buf []byte) (int, error) {
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	return unix.ProcessVMReadv(int(q.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
}
