package tools

import "syscall"

// processAttributes gives a program a session, and so a process group, of its own: Ctrl-C on the
// worker's terminal does not reach it, and it cannot hang on a prompt there. It dies with the
// worker, so that it does not run on beside the worker that takes over.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
