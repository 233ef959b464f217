//go:build unix && !linux

package tools

import "syscall"

// processAttributes gives a program a session, and so a process group, of its own: Ctrl-C on the
// worker's terminal does not reach it, and it cannot hang on a prompt there.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
