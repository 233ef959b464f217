package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	mu       sync.Mutex
	children []*exec.Cmd
)

// Start runs cmd until the rig exits, logging to Dir/name.log, and returns its
// pid. It is stopped with SysProcAttr.Pdeathsig, by default SIGKILL.
func Start(name string, cmd *exec.Cmd) int {
	out := Must(os.OpenFile(filepath.Join(Dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644))
	defer func() { _ = out.Close() }() // the child has its own copy
	cmd.Stdout, cmd.Stderr, cmd.Dir = out, out, Dir
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	}
	Check(cmd.Start())
	mu.Lock()
	defer mu.Unlock()
	children = append(children, cmd)
	return cmd.Process.Pid
}

// kill9 ends the child with this pid, if there is one.
func kill9(pid int) {
	mu.Lock()
	defer mu.Unlock()
	for _, cmd := range children {
		if cmd.Process.Pid == pid {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
}

// exit stops every child. A failed scenario keeps Dir for its logs.
func exit(err error) {
	mu.Lock()
	for _, cmd := range slices.Backward(children) {
		_ = cmd.Process.Signal(cmd.SysProcAttr.Pdeathsig)
		_ = cmd.Wait()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "FAILED %v: %v (logs in %s)\n", os.Args, err, Dir)
		os.Exit(1)
	}
	_ = os.RemoveAll(Dir)
	os.Exit(0)
}

// Check ends the process if err is not nil.
func Check(err error) {
	if err != nil {
		exit(err)
	}
}

// Must is Check for calls that also return a value.
func Must[T any](v T, err error) T { Check(err); return v }

// Retry calls f until it succeeds, for at most 30 s.
func Retry(f func() error) {
	deadline := time.Now().Add(30 * time.Second)
	for err := f(); err != nil; err = f() {
		if time.Now().After(deadline) {
			exit(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func fields(path string) []string {
	b, _ := os.ReadFile(path) // the process may just have exited
	return strings.Fields(string(b))
}

func num(s string) float64 { f, _ := strconv.ParseFloat(s, 64); return f }

// tree is pid and its children (PostgreSQL's backends); pid 0 is nothing.
func tree(pid int) []string {
	switch p := strconv.Itoa(pid); pid {
	case 0:
		return nil
	case os.Getpid():
		return []string{p}
	default:
		return append(fields("/proc/"+p+"/task/"+p+"/children"), p)
	}
}

// cpuMS is the user and system time of pid's tree, reaped children included.
func cpuMS(pid int) (ms float64) {
	for _, p := range tree(pid) {
		if f := fields("/proc/" + p + "/stat"); len(f) > 16 {
			ms += 10 * (num(f[13]) + num(f[14]) + num(f[15]) + num(f[16]))
		}
	}
	return ms
}

// machineMS is the busy time of the whole machine.
func machineMS() float64 {
	f := fields("/proc/stat")
	return 10 * (num(f[1]) + num(f[2]) + num(f[3]) + num(f[6]) + num(f[7]) + num(f[8]))
}

// memMB is RSS for one process, and summed PSS for a tree that shares memory.
func memMB(pid int) (mb float64) {
	pids, key := tree(pid), "Rss:"
	if len(pids) > 1 {
		key = "Pss:"
	}
	for _, p := range pids {
		f := fields("/proc/" + p + "/smaps_rollup")
		for i := range f {
			if f[i] == key {
				mb += num(f[i+1]) / 1024
			}
		}
	}
	return mb
}
