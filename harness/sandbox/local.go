package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Local returns a factory for directories on this machine, listed by tenant and then by name.
// Each is a [Root]. A spec with no workspace gets [Empty].
func Local(dirs map[string]map[string]string) Factory {
	return func(_ context.Context, spec Spec) (Sandbox, error) {
		if spec.Workspace == "" {
			return Empty(), nil
		}
		dir, ok := dirs[spec.Tenant][spec.Workspace]
		if !ok {
			return nil, fmt.Errorf("this worker lists no workspace %q for the tenant %q", spec.Workspace, spec.Tenant)
		}
		root, err := openRoot(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot open the directory of the workspace %q: %w", spec.Workspace, err)
		}
		return FromRoot(root), nil
	}
}

// openRoot opens dir by its absolute path, which it keeps out of its error.
func openRoot(dir string) (*os.Root, error) {
	if dir == "" {
		return nil, fs.ErrNotExist // Abs would make it the current directory.
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	return root, err
}
