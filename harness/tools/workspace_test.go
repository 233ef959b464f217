package tools_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
)

func workspaceIn(t testing.TB, dir string) sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Local(map[string]map[string]string{"t": {"w": dir}})(t.Context(), sandbox.Spec{Tenant: "t", Workspace: "w"})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func filesOf(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

type exchange struct{ tool, args, want string }

func converse(t *testing.T, box sandbox.Sandbox, exchanges []exchange) {
	t.Helper()
	set := setOf(t, tools.Builtins()...)
	for _, x := range exchanges {
		got, err := use(t.Context(), set, box, x.tool, x.args)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != x.want {
			t.Errorf("%s %s:\n got %q\nwant %q", x.tool, x.args, got[max(0, len(got)-600):], x.want[max(0, len(x.want)-600):])
		}
	}
}

func TestWorkspaceTools(t *testing.T) {
	dir := dirWithPipe(t)
	must(t, os.CopyFS(dir, filesOf(map[string]string{
		"a.txt":       "one\ntwo\nthree",
		"empty":       "",
		"logo.png":    "\x89PNG\x00two",
		"sub/dos.txt": "\uFEFFtwo\r\n",
		"sub/wide":    "\xff\xfet\x00w\x00o\x00",
		".git/config": "two",
	})))
	outside := filepath.Join(t.TempDir(), "outside")
	must(t, os.WriteFile(outside, []byte("two"), 0o600))
	must(t, os.Symlink(outside, filepath.Join(dir, "out")))
	must(t, os.Symlink("..", filepath.Join(dir, "sub", "loop")))

	const root = ".git/\na.txt\nempty\nlogo.png\nout (link)\npipe (special file)\nsub/\n"
	converse(t, workspaceIn(t, dir), []exchange{
		{"read_file", `{"path":"a.txt"}`, "one\ntwo\nthree"},
		{"read_file", `{"path":"./a.txt","offset":3}`, "three"},
		{"read_file", `{"path":"/a.txt","offset":2,"limit":1}`, "two\n[the file goes on: read again with offset 3]"},
		{"read_file", `{"path":"sub/../a.txt","limit":3}`, "one\ntwo\nthree"},
		{"read_file", `{"path":"a.txt","offset":4}`, "error: a.txt: offset 4 is past its last line, 3"},
		{"read_file", `{"path":"a.txt","limit":-1}`, "error: offset and limit cannot be negative"},
		{"read_file", `{"path":"empty"}`, "[the file is empty]"},
		{"read_file", `{"path":"sub/wide"}`, "two"},
		{"read_file", `{"path":"logo.png"}`, "error: logo.png: is a binary file, not text"},
		{"read_file", `{"path":"pipe"}`, "error: pipe: is neither a regular file nor a directory"},
		{"read_file", `{"path":"sub/"}`, "error: sub: is a directory; list_dir shows what is in it"},
		{"read_file", `{"path":"nope"}`, "error: nope: no such file or directory"},
		{"read_file", `{"path":"/../a.txt"}`, "error: /../a.txt: is outside the workspace"},
		{"read_file", `{"path":"out"}`, "error: out: is outside the workspace"},

		{"list_dir", ``, root},
		{"list_dir", `{"path":"/"}`, root},
		{"list_dir", `{"path":"sub/","offset":2}`, "loop (link)\nwide\n"},
		{"list_dir", `{"path":"sub","offset":4}`, "error: sub: offset 4 is past its last entry, 3"},
		{"list_dir", `{"path":"a.txt"}`, "error: a.txt: is a file; read_file shows what is in it"},
		{"list_dir", `{"path":"pipe"}`, "error: pipe: is neither a regular file nor a directory"},

		{"grep", `{"pattern":"^two$"}`, "a.txt:2:two\nsub/dos.txt:1:two\nsub/wide:1:two\n[not searched: logo.png: is a binary file, not text]\n"},
		{"grep", `{"pattern":"(?i)T","path":"./a.txt"}`, "a.txt:2:two\na.txt:3:three\n"},
		{"grep", `{"pattern":"two","path":".git"}`, ".git/config:1:two\n"},
		{"grep", `{"pattern":"four","path":"sub/"}`, "[no matches]\n"},
		{"grep", `{"pattern":"("}`, "error: the pattern is not in RE2 syntax: error parsing regexp: missing closing ): `(`"},
		{"grep", `{"pattern":"a","path":".."}`, "error: ..: is outside the workspace"},
	})
}

func TestWritingTools(t *testing.T) {
	dir, outside := dirWithPipe(t), t.TempDir()
	must(t, os.WriteFile(outside+"/secret", []byte("secret"), 0o600))
	must(t, os.WriteFile(dir+"/run.sh", []byte("one\r\ntwo\r\n"), 0o700))
	must(t, os.WriteFile(dir+"/fixed", nil, 0o400))
	for name, target := range map[string]string{
		"abs": outside + "/secret", "out": "../" + filepath.Base(outside), "dangling": "../new", "in": "a/b", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	write := func(path, want string) exchange {
		return exchange{"write_file", `{"path":"` + path + `","content":"aaa b"}`, want}
	}
	edit := func(path, rest, want string) exchange {
		return exchange{"edit_file", `{"path":"` + path + `",` + rest + `}`, want}
	}
	box := workspaceIn(t, dir)
	converse(t, box, []exchange{
		write("./a/b/f", "wrote 5 bytes to a/b/f"),
		edit("in/f", `"old_text":"b","new_text":"c"`, "made 1 replacement in in/f"),
		edit("in/f", `"old_text":"aa","new_text":""`, "error: in/f: contains old_text more than once; include more of what is around it, or set replace_all"),
		edit("in/f", `"old_text":"a","new_text":"ab","replace_all":true`, "made 3 replacements in in/f"),
		edit("in/f", `"old_text":"z","new_text":""`, "error: in/f: does not contain old_text, which must match exactly, white space included"),
		edit("in/f", `"old_text":"","new_text":"x"`, "error: old_text cannot be empty; write_file makes a new file"),
		{"read_file", `{"path":"a/b/f"}`, "ababab c"},
		{"list_dir", `{"path":"a/b"}`, "f\n"},
		edit("run.sh", `"old_text":"one\ntwo","new_text":"1\n2"`, "made 1 replacement in run.sh"),
		{"read_file", `{"path":"run.sh"}`, "1\r\n2\r\n"},

		write("../new", "error: ../new: is outside the workspace"),
		write("/new", "error: /new: is outside the workspace; give a path relative to it"),
		write("abs", "error: abs: is outside the workspace"),
		write("out/new", "error: out/new: is outside the workspace"),
		write("dangling", "error: dangling: is outside the workspace"),
		edit("out/secret", `"old_text":"s","new_text":""`, "error: out/secret: is outside the workspace"),
		write("loop", "error: loop: too many levels of symbolic links"),
		write("pipe", "error: pipe: is not a regular file"),
		write("a", "error: a: is a directory"),
		write("run.sh/f", "error: run.sh/f: not a directory"),
		write("fixed", "error: fixed: is read-only"),
		write("new/", `error: the path "new/" does not name a file`),
	})
	if info, err := os.Stat(dir + "/run.sh"); err != nil || info.Mode() != 0o700 {
		t.Errorf("the edited script is %v, %v", info, err)
	}
	for path, want := range map[string]string{"in/new/x": "a/b/new/x", "/a/../run.sh": "run.sh", "out/x": ".", "loop": "."} {
		if got := box.Resolve(path); got != want {
			t.Errorf("Resolve(%s) = %s, want %s", path, got, want)
		}
	}
}

func TestEmptyWorkspace(t *testing.T) {
	converse(t, sandbox.Empty(), []exchange{
		{"list_dir", `{"path":""}`, "[the directory is empty]"},
		{"grep", `{"pattern":"package"}`, "[no matches]\n"},
		{"read_file", `{"path":"tool.go"}`, "error: tool.go: file does not exist"},
		{"note", `{"text":"hello"}`, "hello"},
		{"write_file", `{"path":"a","content":""}`, "error: this run has no workspace that can be written"},
		{"shell", `{"command":"true"}`, "error: this run has no workspace that can be written"},
	})
}

func TestOutputIsBounded(t *testing.T) {
	kib, x := strings.Repeat("a", 1023)+"\n", func(n int) string { return strings.Repeat("x", n) }
	texts := map[string]string{"long": strings.Repeat(kib, 62), "wide": x(5000) + "pin" + x(1<<20) + "\npin\n"}
	var listed, matched strings.Builder
	for i := range 1002 {
		name := fmt.Sprintf("%04d", i)
		texts["many/"+name] = "hit"
		if i < 1000 {
			listed.WriteString(name + "\n")
		}
		if i < 200 {
			matched.WriteString("many/" + name + ":1:hit\n")
		}
	}
	converse(t, sandbox.FromFS(filesOf(texts)), []exchange{
		{"read_file", `{"path":"long"}`, strings.Repeat(kib, 60) + "[the file goes on: read again with offset 61]"},
		{"read_file", `{"path":"long","offset":61}`, kib + kib},
		{"read_file", `{"path":"wide"}`, texts["wide"][:60<<10] + "\n[line 1 is cut at 60 KiB; any next line is at offset 2]"},
		{"read_file", `{"path":"wide","offset":2}`, "pin\n"},
		{"grep", `{"pattern":"pin","path":"wide"}`,
			"wide:1:…" + x(100) + "pin" + x(297) + "…\nwide:2:pin\n[not searched: wide: line 1 goes on past 1 MiB]\n"},
		{"grep", `{"pattern":"hit","path":"many"}`, matched.String() + "[there are more matches: narrow the pattern or the path]\n"},
		{"list_dir", `{"path":"many"}`, listed.String() + "[2 more: list again with offset 1001]\n"},
	})
}

// endless serves files whose one line, and directories whose list, never end.
type endless struct {
	fs.FS
	onRead func()
}

func (e endless) Open(name string) (fs.File, error) {
	file, err := e.FS.Open(name)
	return endlessFile{file, e.onRead}, err
}

type endlessFile struct {
	fs.File
	onRead func()
}

func (f endlessFile) Read(p []byte) (int, error) {
	f.onRead()
	return io.ReadFull(strings.NewReader(strings.Repeat("x", len(p))), p)
}

func (f endlessFile) ReadDir(n int) ([]fs.DirEntry, error) {
	f.onRead()
	info, err := f.Stat()
	list := make([]fs.DirEntry, n)
	for i := range list {
		list[i] = fs.FileInfoToDirEntry(info)
	}
	return list, err
}

func TestAnEndlessTreeIsCutShort(t *testing.T) {
	box := sandbox.FromFS(endless{fstest.MapFS{}, func() {}})
	for tool, args := range map[string]string{"list_dir": `{}`, "grep": `{"pattern":"a"}`} {
		got, err := use(t.Context(), setOf(t, tools.Builtins()...), box, tool, args)
		if err != nil || !strings.Contains(got, "100000") {
			t.Errorf("%s gave %.80q, %v", tool, got, err)
		}
	}
}

func TestWorkspaceToolsStopWithTheirContext(t *testing.T) {
	for _, x := range []exchange{
		{tool: "read_file", args: `{"path":"a","offset":2}`},
		{tool: "list_dir", args: `{}`},
		{tool: "grep", args: `{"pattern":"a"}`},
		{tool: "grep", args: `{"pattern":"a","path":"a"}`},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		tool, _, err := setOf(t, tools.Builtins()...).Prepare(x.tool, x.args)
		must(t, err)
		// Run, since Invoke would return even if the tool did not.
		_, err = tool.Run(ctx, tools.Call{
			Args:    jsontext.Value(x.args),
			Sandbox: sandbox.FromFS(endless{fstest.MapFS{"a": {}}, cancel}),
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s %s: error = %v", x.tool, x.args, err)
		}
	}
}
