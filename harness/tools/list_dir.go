package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// maxListed is how many entries one call to list_dir shows.
const maxListed = 1000

type listDirArgs struct {
	Path   string `json:"path,omitzero" jsonschema:"the directory, relative to the workspace; by default its root"`
	Offset int    `json:"offset,omitzero" jsonschema:"the first entry to list, counting from 1"`
}

func listDir(ctx context.Context, call Call, args listDirArgs) (string, error) {
	if args.Offset < 0 {
		return "", errors.New("offset cannot be negative")
	}
	files := call.Sandbox.FS()
	name, info, err := locate(files, args.Path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fileError(name, errors.New("is a file; read_file shows what is in it"))
	}
	list, more, err := readDir(ctx, files, name, maxEntries)
	first := max(args.Offset, 1) - 1
	switch {
	case err != nil:
		return "", fileError(name, err)
	case len(list) == 0:
		return "[the directory is empty]", nil
	case first >= len(list):
		return "", fileError(name, fmt.Errorf("offset %d is past its last entry, %d", args.Offset, len(list)))
	}

	var page strings.Builder
	for i := first; i < len(list); i++ {
		if i-first == maxListed || page.Len() >= pageBytes {
			fmt.Fprintf(&page, "[%d more: list again with offset %d]\n", len(list)-i, i+1)
			break
		}
		page.WriteString(list[i].Name() + kindMark(list[i].Type()) + "\n")
	}
	if more {
		fmt.Fprintf(&page, "[only %d of the directory's entries can be listed]\n", maxEntries)
	}
	return page.String(), nil
}

func kindMark(kind fs.FileMode) string {
	switch {
	case kind.IsRegular():
		return ""
	case kind.IsDir():
		return "/"
	case kind&fs.ModeSymlink != 0:
		return " (link)"
	default:
		return " (special file)"
	}
}
