package sandbox

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// ErrOutside is the refusal of a path that leads out of the workspace.
var ErrOutside = errors.New("is outside the workspace")

// Follow returns the path that name comes to once its symbolic links are followed, whether or not
// anything is there. If that is not in files, the error is [ErrOutside].
func Follow(files fs.FS, name string) (string, error) {
	const maxLinks = 8 // as in an os.Root
	resolved, links := ".", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		if rest = rest[1:]; next == ".." {
			return "", ErrOutside
		}
		target, err := fs.ReadLink(files, next)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !slices.Contains(rest, ".."):
			return path.Join(next, path.Join(rest...)), nil
		case err != nil: // It is not a link, or whoever opens it will hear why.
			resolved = next
		case path.IsAbs(target):
			return "", ErrOutside
		case links == maxLinks:
			return "", syscall.ELOOP
		default:
			rest, links = append(strings.Split(target, "/"), rest...), links+1
		}
	}
	return resolved, nil
}

// resolve reads a path as the file tools do, to which the workspace is also /.
func resolve(files fs.FS, name string) string {
	resolved, err := Follow(files, path.Clean(strings.TrimLeft(name, "/")))
	if err != nil {
		return "."
	}
	return resolved
}
