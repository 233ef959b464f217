package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// pageBytes is the most text that one call to a workspace tool returns, notices aside.
const pageBytes = 60 << 10

type readFileArgs struct {
	Path   string `json:"path" jsonschema:"the file, relative to the workspace"`
	Offset int    `json:"offset,omitzero" jsonschema:"the first line to read, counting from 1"`
	Limit  int    `json:"limit,omitzero" jsonschema:"the most lines to read"`
}

func readFile(ctx context.Context, call Call, args readFileArgs) (string, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return "", errors.New("offset and limit cannot be negative")
	}
	files := call.Sandbox.FS()
	name, info, err := locate(files, args.Path)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", fileError(name, errors.New("is a directory; list_dir shows what is in it"))
	}

	var page strings.Builder
	first, last := max(args.Offset, 1), 0
	for line, err := range lines(ctx, files, name, bufio.NewReaderSize(nil, pageBytes)) {
		if errors.Is(err, errBinary) {
			return readImage(call, name)
		}
		if err != nil {
			return "", fileError(name, err)
		}
		if last = line.number; last < first {
			continue
		}
		if page.Len()+len(line.text) > pageBytes || args.Limit > 0 && last-first == args.Limit {
			fmt.Fprintf(&page, "[the file goes on: read again with offset %d]", last)
			break
		}
		page.Write(line.text)
		if line.cut {
			fmt.Fprintf(&page, "\n[line %d is cut at %d KiB; any next line is at offset %d]", last, pageBytes>>10, last+1)
			break
		}
	}
	switch {
	case last == 0:
		return "[the file is empty]", nil
	case last < first:
		return "", fileError(name, fmt.Errorf("offset %d is past its last line, %d", first, last))
	}
	return page.String(), nil
}

// readImage attaches a file that is not text, if it is an image.
func readImage(call Call, name string) (string, error) {
	file, err := call.Sandbox.FS().Open(name)
	if err != nil {
		return "", fileError(name, err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, MaxImageBytes+1))
	if err != nil {
		return "", fileError(name, err)
	}
	mediaType := http.DetectContentType(data)
	if !runtimes.IsImageType(mediaType) {
		return "", fileError(name, errBinary)
	}
	if err := call.Images.Attach(mediaType, data); err != nil {
		return "", fileError(name, err)
	}
	return fmt.Sprintf("[%s is an image: %s, %d bytes]", name, mediaType, len(data)), nil
}
