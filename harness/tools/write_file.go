package tools

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox"
)

var errReadOnly = errors.New("this run has no workspace that can be written")

type writeFileArgs struct {
	Path    string `json:"path" jsonschema:"the file, relative to the workspace; missing directories are made"`
	Content string `json:"content" jsonschema:"all that the file is to hold"`
}

func writeFile(ctx context.Context, call Call, args writeFileArgs) (string, error) {
	box, name, err := destination(call, args.Path)
	if err != nil {
		return "", err
	}
	if err := box.WriteFile(ctx, name, []byte(args.Content)); err != nil {
		return "", fileError(name, err)
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(args.Content), name), nil
}

// destination checks a path that is to be written. It refuses an absolute one, which to a shell
// would be another file.
func destination(call Call, given string) (box sandbox.Writable, name string, err error) {
	box, ok := call.Sandbox.(sandbox.Writable)
	if !ok {
		return nil, "", errReadOnly
	}
	switch name = path.Clean(given); {
	case path.IsAbs(name):
		return nil, "", fmt.Errorf("%w; give a path relative to it", fileError(given, sandbox.ErrOutside))
	case name == ".." || strings.HasPrefix(name, "../"):
		return nil, "", fileError(given, sandbox.ErrOutside)
	case name == "." || strings.HasSuffix(given, "/"):
		return nil, "", fmt.Errorf("the path %.100q does not name a file", given)
	}
	if err := flow.CheckPath(name); err != nil {
		return nil, "", fileError(name, err)
	}
	return box, name, nil
}

// pathArgument is the claim of a tool that writes the file that its argument "path" names.
func pathArgument(raw jsontext.Value) []string {
	var args struct {
		Path string `json:"path"`
	}
	if json.Unmarshal(raw, &args) != nil {
		return []string{"."}
	}
	return []string{args.Path}
}
