package process

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// ErrEnough is returned by [Call.Stdout] to end the program without making that a failure.
var ErrEnough = errors.New("the rest of the output is not needed")

// A Call is one run of a [Program]. The zero value runs it with no arguments and no input.
type Call struct {
	// Args follow the configured command.
	Args []string
	// Env overrides the configured environment.
	Env   map[string]string
	Stdin []byte

	// Stdout is given each line that is not blank, on the goroutine that called [Program.Run]. It
	// must not keep the bytes. Its error ends the program.
	Stdout func(line []byte) error
	// Retrying is for a program whose retries cannot be turned off. It is shown each line of stderr,
	// on another goroutine, and reports whether another request is coming. The program is ended if it
	// is still there after Grace, or at the second such line.
	Retrying func(line []byte) bool
	Grace    time.Duration

	scratch string
	files   map[string][]byte
}

// An Exit is how a program ended.
type Exit struct {
	// Code is -1 if a signal ended it.
	Code int
	// Stopped means that it was ended for [ErrEnough] or [Call.Retrying], so Code says nothing.
	Stopped bool
	// Stderr is the start and the end of what it wrote there. It can hold anything, secrets too, so
	// it is to be searched and never shown.
	Stderr string
}

// File returns the path of a private file that will hold data while the program runs.
func (c *Call) File(name string, data []byte) string {
	if c.files == nil {
		c.files = map[string][]byte{}
	}
	path := filepath.Join(c.scratchDir(), name)
	c.files[path] = data
	return path
}

func (c *Call) scratchDir() string {
	if c.scratch == "" {
		c.scratch = filepath.Join(os.TempDir(), "flowfleet-"+rand.Text())
	}
	return c.scratch
}

// stage makes the scratch directory and its files.
func (c *Call) stage() error {
	if err := os.Mkdir(c.scratchDir(), 0o700); err != nil {
		return err
	}
	for path, data := range c.files {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
