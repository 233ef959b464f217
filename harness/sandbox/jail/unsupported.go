//go:build !linux || !(amd64 || arm64)

package jail

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

func checkKernel(bool) error {
	return fmt.Errorf("the sandbox needs Linux on amd64 or arm64, and this is %s on %s", runtime.GOOS, runtime.GOARCH)
}

func scopesSignals() bool { return false }

func executable() string {
	path, _ := os.Executable() // Starting "" fails.
	return path
}

func (s *supervisor) start() (pid int, err error) {
	if !s.Off {
		return 0, checkKernel(false)
	}
	return s.fork(syscall.SysProcAttr{})
}
