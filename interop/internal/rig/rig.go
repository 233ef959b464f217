// Package rig starts the built programs, and the installed ones that drive them, for a test.
package rig

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// Patience bounds every wait. It is long because only a failing test uses it up.
const Patience = 90 * time.Second

// Main runs a package's tests, but only under isolate.sh.
func Main(m *testing.M) {
	if os.Getenv("INTEROP_ISOLATED") == "" {
		fmt.Fprintln(os.Stderr, "these tests need installed programs and a network of their own: run `make interop`")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Path returns where a file is, given its path from the root of the repository.
func Path(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Fatalf("%v; `make interop` builds and installs what the tests need", err)
	}
	return path
}

// Tool returns where an installed file is.
func Tool(t *testing.T, name string) string {
	t.Helper()
	return Path(t, filepath.Join(".tools", "interop", name))
}

// WriteFile puts text in a new temporary file and returns its path.
func WriteFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Decode returns the one JSON value in data.
func Decode[T any, Data string | []byte](t *testing.T, data Data) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(data), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	return value
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	return listener.Addr().String()
}

// Healthy returns a condition that holds when url answers 200.
func Healthy(url string) func() bool {
	client := &http.Client{Timeout: Patience}
	return func() bool {
		response, err := client.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
}
