package tools

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// startGroup starts cmd as the leader of a process group, all of which is killed if the worker dies
// before wait returns. The same goroutine must call wait.
func startGroup(cmd *exec.Cmd) (wait func() error, err error) {
	cmd.SysProcAttr, cmd.WaitDelay = processAttributes(), pipeGrace
	watch, dismiss := startWatcher()
	// Linux takes the thread that started a program for its parent, so this one has to outlive it.
	runtime.LockOSThread()
	release := func() {
		runtime.UnlockOSThread()
		dismiss()
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, fmt.Errorf("cannot start %s: %w", filepath.Base(cmd.Args[0]), rootCause(err))
	}
	watch(cmd.Process.Pid)
	return func() error {
		defer release()
		return cmd.Wait()
	}, nil
}

// startWatcher starts a shell that kills a process group once its input ends, as it does when the
// worker dies. The kernel's own signal reaches only the program, and that is often a script or a
// launcher such as npx. With no shell, that signal has to do.
func startWatcher() (watch func(group int), dismiss func()) {
	watcher := exec.Command("/bin/sh", "-c", `read -r group || exit; read -r _; kill -s KILL -- "-$group"`)
	watcher.Env, watcher.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	input, err := watcher.StdinPipe()
	if err != nil || watcher.Start() != nil {
		return func(int) {}, func() {}
	}
	return func(group int) { _, _ = fmt.Fprintln(input, group) }, func() { _, _ = watcher.Process.Kill(), watcher.Wait() }
}

func signalGroup(leader int, signal syscall.Signal) { _ = syscall.Kill(-leader, signal) } // It may be gone.
