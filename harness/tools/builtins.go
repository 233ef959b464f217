package tools

import "context"

// Builtins returns the tools that every worker has. None of them changes anything.
func Builtins() []Tool {
	builtins := []Tool{
		Func("note", "Write down a thought or an intermediate result. Returns the same text.", note),
		Func("read_file", "Read a text file or an image in the workspace. A long file comes in pages.", readFile),
		Func("list_dir", "List a directory in the workspace. The names of directories end in /.", listDir),
		Func("grep", "Search the workspace's text files. Returns each matching line as path:line:text.", grep),
	}
	for i := range builtins {
		builtins[i].Claim = Shared
	}
	return builtins
}

type noteArgs struct {
	Text string `json:"text"`
}

func note(_ context.Context, _ Call, args noteArgs) (string, error) { return args.Text, nil }
