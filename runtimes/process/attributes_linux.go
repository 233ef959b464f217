package process

import "syscall"

// attributes keeps a program from its parent's terminal, where it could hang on a login prompt, and
// from outliving its parent, when nobody would record what it spends.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
