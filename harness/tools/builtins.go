package tools

import (
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// Builtins returns the tools that every worker has, with a shell that is granted nothing.
func Builtins() []Tool { return BuiltinsWith(ShellConfig{}) }

// BuiltinsWith returns them with the given shell.
func BuiltinsWith(shell ShellConfig) []Tool {
	notes := Func("note", "Write down a thought or an intermediate result. Returns the same text.", note)
	notes.Claim = Shared
	write := writer("write_file", "Create a file in the workspace, or replace all that is in one.", writeFile)
	write.Idempotent = true
	return []Tool{
		notes,
		reader("read_file", "Read a text file or an image in the workspace. A long file comes in pages.", readFile),
		reader("list_dir", "List a directory in the workspace. The names of directories end in /.", listDir),
		reader("grep", "Search the workspace's text files. Returns each matching line as path:line:text.", grep),
		write,
		writer("edit_file", "Replace a piece of text in a file in the workspace.", editFile),
		Shell(shell),
	}
}

func reader[In any](name, description string, fn func(context.Context, Call, In) (string, error)) Tool {
	tool := fileTool(name, description, fn)
	tool.Claim, tool.Reuse = Shared, true
	return tool
}

func writer[In any](name, description string, fn func(context.Context, Call, In) (string, error)) Tool {
	tool := fileTool(name, description, fn)
	tool.Claim, tool.Paths = Paths, pathArgument
	return tool
}

// fileTool makes a tool whose attempts to leave the workspace go in the ledger.
func fileTool[In any](name, description string, fn func(context.Context, Call, In) (string, error)) Tool {
	return Func(name, description, func(ctx context.Context, call Call, args In) (string, error) {
		text, err := fn(ctx, call, args)
		if errors.Is(err, sandbox.ErrOutside) {
			call.Ledger.Record(flow.Capability{Denied: []string{name + " outside the workspace"}})
		}
		return text, err
	})
}

type noteArgs struct {
	Text string `json:"text"`
}

func note(_ context.Context, _ Call, args noteArgs) (string, error) { return args.Text, nil }
