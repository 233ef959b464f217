//go:build unix

package contract_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/contract"
)

func TestLoadDoesNotWaitOnAFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.json")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := contract.Load(path); err == nil || !strings.Contains(err.Error(), "regular file") {
		t.Errorf("got %v", err)
	}
}
