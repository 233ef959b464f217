//go:build unix && !linux

package process

import "syscall"

// attributes keeps a program from its parent's terminal, where it could hang on a login prompt.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
