package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// maxEntries is how many directory entries one call reads.
const maxEntries = 100_000

// locate finds what a model means by a path, for whom the workspace is both / and the current
// directory. It opens nothing, since opening a FIFO or a device may block.
func locate(files fs.FS, given string) (name string, info fs.FileInfo, err error) {
	name = path.Clean(strings.TrimLeft(given, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", nil, fileError(given, sandbox.ErrOutside)
	}
	if info, err = fs.Stat(files, name); err != nil {
		if _, why := sandbox.Follow(files, name); why != nil {
			err = why
		}
		return "", nil, fileError(name, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", nil, fileError(name, errors.New("is neither a regular file nor a directory"))
	}
	return name, info, nil
}

// fileError names a file as the model knows it, whatever err calls it.
func fileError(name string, err error) error {
	return fmt.Errorf("%s: %w", abridge(name, maxReasonBytes), rootCause(err))
}

// rootCause strips an error of its wrappings, which is where the host's paths are.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// readDir is [fs.ReadDir], except that it stops when ctx ends or once it has limit entries. It
// reports whether there were more.
func readDir(ctx context.Context, files fs.FS, name string, limit int) (list []fs.DirEntry, more bool, err error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, false, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	dir, ok := file.(fs.ReadDirFile)
	if !ok {
		return nil, false, errors.New("cannot be listed")
	}
	for len(list) <= limit {
		if err := ctx.Err(); err != nil {
			return nil, false, err
		}
		batch, err := dir.ReadDir(1024)
		list = append(list, batch...)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, false, err
		}
	}
	slices.SortFunc(list, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return list[:min(len(list), limit)], len(list) > limit, nil
}
