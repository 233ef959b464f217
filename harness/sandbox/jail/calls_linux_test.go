//go:build amd64 || arm64

package jail

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/flowfleet/flowfleet/internal/check"
)

// probe runs in the sandbox, and prints the names of the calls that succeed.
func probe() {
	number := func(i int) int {
		n, _ := strconv.Atoi(os.Args[i])
		return n
	}
	readable, socket, other, granted, closed := os.Args[1], os.Args[2], number(3), number(4), number(5)
	try := func(name string, err error) {
		if err == nil {
			fmt.Print(name, " ")
		}
	}
	// The kernel's own complaint about the argument would show that the call got past the filter.
	reach := func(name string, number uintptr, arg int) {
		if _, _, errno := unix.Syscall(number, uintptr(arg), 0, 0); errno != unix.ENOSYS && errno != unix.EPERM {
			try(name, nil)
		}
	}
	second := func(_ any, err error) error { return err }
	loopback := func(port int) unix.Sockaddr { return &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}} }
	on := func(family, protocol int, use func(fd int) error) error {
		fd, err := unix.Socket(family, unix.SOCK_STREAM, protocol)
		if err != nil {
			return err
		}
		return use(fd)
	}
	connect := func(to unix.Sockaddr) func(int) error { return func(fd int) error { return unix.Connect(fd, to) } }

	try("tcp", on(unix.AF_INET, 0, connect(loopback(granted))))
	try("other-port", on(unix.AF_INET, 0, connect(loopback(closed))))
	try("mptcp", on(unix.AF_INET, unix.IPPROTO_MPTCP, connect(loopback(closed))))
	try("fastopen", on(unix.AF_INET, 0, func(fd int) error {
		return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, loopback(closed))
	}))
	try("listen", on(unix.AF_INET, 0, func(fd int) error { return unix.Listen(fd, 1) }))
	try("udp", second(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)))
	try("netlink", second(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, 0)))
	try("unix", on(unix.AF_UNIX, 0, connect(&unix.SockaddrUnix{Name: socket})))
	try("abstract", on(unix.AF_UNIX, 0, connect(&unix.SockaddrUnix{Name: "@" + socket})))
	try("datagram-pair", second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)))
	try("pair", second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)))

	fd, err := unix.Open(readable, unix.O_RDONLY, 0)
	try("read", err)
	try("fchmod", unix.Fchmod(fd, 0o777))
	try("xattr", unix.Setxattr(readable, "user.mark", []byte("x"), 0))
	try("flags", unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, 0))
	try("truncate", unix.Truncate(readable, 0))
	try("setuid-file", second(unix.Open("suid", unix.O_CREAT, 0o4755)))

	try("signal-self", unix.Kill(os.Getpid(), 0))
	try("signal-group", unix.Kill(-os.Getpid(), 0))
	try("signal", unix.Kill(other, 0))
	try("signal-thread", unix.Tgkill(other, other, 0))
	for tid := os.Getppid(); tid < os.Getpid(); tid++ {
		try("signal-supervisor", unix.Tgkill(os.Getppid(), tid, 0))
	}
	try("setown", second(unix.FcntlInt(1, unix.F_SETOWN, other)))
	try("ptrace", unix.PtraceSeize(other))
	try("prlimit", unix.Prlimit(other, unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil))
	try("renice", unix.Setpriority(unix.PRIO_PROCESS, other, 19))
	reach("io_uring", unix.SYS_IO_URING_SETUP, 0)
	reach("userns", unix.SYS_UNSHARE, unix.CLONE_NEWUSER)
	reach("keyring", unix.SYS_KEYCTL, -1)
	reach("shm", unix.SYS_SHMAT, -1)
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil || held != [2]unix.CapUserData{} {
		try("capabilities", nil)
	}
}

func listen(t *testing.T, network, address string) net.Addr {
	listener, err := net.Listen(network, address)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, listener.Close()) })
	return listener.Addr()
}

func TestSystemCalls(t *testing.T) {
	y := newYard(t)
	socket := listen(t, "unix", y.workspace+"/s").String()
	listen(t, "unix", "@"+socket)
	granted, closed := listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port, listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port
	other := exec.Command("sleep", "120")
	check.OK(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	self, err := os.ReadFile(executable())
	check.OK(t, err)
	check.OK(t, os.WriteFile(y.workspace+"/probe", self, 0o755))

	command := Command{
		Argv: []string{y.workspace + "/probe", y.secret, socket, strconv.Itoa(other.Process.Pid), strconv.Itoa(granted), strconv.Itoa(closed)},
		Env:  []string{role + "=probe"}, Dirs: []string{y.workspace},
	}
	const always = "pair read signal-self signal-group "
	for _, tt := range []struct {
		name         string
		ports        []uint16
		judgeSignals bool
		want         string
		denied       []string
	}{
		{"by default", nil, false, always, []string{"a network socket", "a Unix socket", "chmod outside"}},
		{"on an older kernel", nil, true, always, []string{"a signal to a process outside"}},
		{"with a port", []uint16{uint16(granted)}, false, "tcp udp " + always, []string{"a Unix socket"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			policy := Policy{Read: []string{y.secret}, TCPPorts: tt.ports}
			plan, err := policy.plan(command)
			check.OK(t, err)
			plan.JudgeSignals = plan.JudgeSignals || tt.judgeSignals
			var out strings.Builder
			result, err := plan.run(t.Context(), &out)
			check.OK(t, err)
			check.Equal(t, "output", out.String(), tt.want)
			check.Contains(t, strings.Join(result.Denied, ";"), tt.denied...)
		})
	}

	// Unconfined, the same calls succeed, so it is the sandbox that stops them.
	var out strings.Builder
	command.Output = &out
	_, err = (&Policy{Off: true}).Run(t.Context(), command)
	check.OK(t, err)
	check.Contains(t, out.String(), "other-port", "listen udp netlink unix abstract datagram-pair", "fchmod", "truncate setuid-file",
		"signal signal-thread", "setown", "prlimit renice")
}
