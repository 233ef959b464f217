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
	// Resolve returns the workspace's one name for a path, or "." if it cannot tell.
	Resolve(path string) string
	// Save stores the files where any worker can restore them, and names that state. It returns ""
	// if the sandbox stores nothing.
	Save(ctx context.Context) (state string, err error)
	// Close releases the sandbox and leaves its files as they are.
	Close() error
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

// Empty returns a sandbox with no files, which is how a session's workspace starts. It costs no
// system call.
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

func (virtual) Resolve(string) string                { return "." }
func (virtual) Save(context.Context) (string, error) { return "", nil }
