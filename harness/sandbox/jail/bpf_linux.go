//go:build amd64 || arm64

package jail

import (
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A filter is a seccomp program. The first of its rules that matches a system call decides it.
type filter []bpf.Instruction

// A verdict is what a filter answers.
type verdict uint32

const (
	allow verdict = unix.SECCOMP_RET_ALLOW
	// ask leaves the call to the supervisor.
	ask verdict = unix.SECCOMP_RET_USER_NOTIF
)

func fail(errno unix.Errno) verdict { return unix.SECCOMP_RET_ERRNO | verdict(errno) }

// Offsets in the kernel's struct seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// A condition tests 32 bits of a call. For an argument they are the low ones, which is all that the
// kernel reads of an int: a test of all 64 could be passed by setting a high bit.
type condition struct {
	offset, mask uint32
	test         bpf.JumpTest
	value        uint32
}

func arg(n int, test bpf.JumpTest, value int) condition {
	return condition{uint32(argsOffset + 8*n), ^uint32(0), test, uint32(value)}
}

func argIs(n, value int) condition { return arg(n, bpf.JumpEqual, value) }
func argHas(n, bits int) condition { return arg(n, bpf.JumpBitsSet, bits) }

func (c condition) under(mask uint32) condition {
	c.mask = mask
	return c
}

// when adds a rule for whatever meets all the conditions.
func (f *filter) when(v verdict, conditions ...condition) {
	const each = 3 // instructions
	for i, c := range conditions {
		*f = append(*f,
			bpf.LoadAbsolute{Off: c.offset, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask},
			bpf.JumpIf{Cond: c.test, Val: c.value, SkipFalse: uint8(each*(len(conditions)-1-i) + 1)})
	}
	*f = append(*f, bpf.RetConstant{Val: uint32(v)})
}

// call adds a rule for one system call.
func (f *filter) call(number int, v verdict, conditions ...condition) {
	f.when(v, append([]condition{{numberOffset, ^uint32(0), bpf.JumpEqual, uint32(number)}}, conditions...)...)
}

// calls adds a rule for several, whatever their arguments.
func (f *filter) calls(v verdict, numbers ...int) {
	for _, number := range numbers {
		f.call(number, v)
	}
}

// install applies the filter to this thread, and returns the descriptor on which it asks.
func (f filter) install() (listener int, err error) {
	raw, err := bpf.Assemble(f)
	if err != nil {
		return 0, err
	}
	code := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		code[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
