// Package sandbox gives a session's tools the files that they may touch, and no others.
package sandbox

import (
	"context"
	"embed"
	"io/fs"
)

// A Sandbox is the workspace of one run. Its tools may use it concurrently.
type Sandbox interface {
	// FS returns the workspace's files.
	FS() fs.FS
	// Dir returns the workspace's directory on this machine, or "" if it has none.
	Dir() string
	// Resolve returns a path as it is once its symbolic links are followed, relative to the
	// workspace, so that two claims can be compared. If it cannot tell, it returns ".".
	Resolve(path string) string
	// Save stores what tools have changed, and returns the state from which another worker can go
	// on: the same as before if nothing has changed, and "" if the sandbox keeps its own files. If
	// it fails, the changes are undone.
	Save(ctx context.Context) (state string, err error)
	// Close releases the sandbox. It saves nothing.
	Close() error
}

// A Writable is a sandbox that write_file, edit_file and shell can use.
type Writable interface {
	Sandbox
	// WriteFile replaces a file all at once, or creates it and any directories above it.
	WriteFile(ctx context.Context, name string, data []byte) error
	// Lend calls use with the directory, which it may change until it returns. That is cheaper than
	// Dir, after which every save has to look for changes.
	Lend(use func(dir string) error) error
}

// A Spec says whose sandbox is wanted.
type Spec struct {
	Tenant  string
	Session string
	// Workspace is a name that the operator listed for the tenant, or "" for the session's own.
	Workspace string
}

// A Factory opens sandboxes. It is safe for concurrent use. Its errors reach the tenant.
type Factory func(context.Context, Spec) (Sandbox, error)

// Empty returns a sandbox with no files, which cannot be written.
func Empty() Sandbox { return empty }

// The zero embed.FS is a root directory with nothing in it.
var empty = FromFS(embed.FS{})

// FromFS returns a sandbox with the given files and no directory. It is only as confined as files
// is: [os.DirFS], for one, follows symbolic links out of its directory.
func FromFS(files fs.FS) Sandbox { return virtual{files} }

type virtual struct{ files fs.FS }

func (v virtual) FS() fs.FS  { return v.files }
func (virtual) Dir() string  { return "" }
func (virtual) Close() error { return nil }

func (virtual) Save(context.Context) (string, error) { return "", nil }

func (v virtual) Resolve(name string) string { return resolve(v.files, name) }
