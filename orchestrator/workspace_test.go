package orchestrator

import (
	"fmt"
	"slices"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestEachRunOfASessionLeavesItsOwnFiles(t *testing.T) {
	f := newFleet(t)
	f.addWorker(fake.New(
		fake.Calls(
			runtimes.ToolCall{Name: "write_file", Args: `{"path":"b","content":"written"}`},
			runtimes.ToolCall{Name: "edit_file", Args: `{"path":"a","old_text":"given","new_text":"edited"}`},
		), fake.Say("done"),
		fake.Call("edit_file", `{"path":"b","old_text":"written","new_text":"rewritten"}`), fake.Say("done"),
		fake.Say("done"),
	), worker.Config{})
	run := func(id, session string, files ...flow.File) *flow.Outcome {
		return f.run(flow.Request{Input: flow.Prompt("go"), RunID: id, Session: session, Files: files})
	}
	run("first", "s", flow.File{Path: "a", Data: []byte("given")})
	run("second", "s", flow.File{Path: "dir/c", Data: []byte("more")})
	run("stranger", "other")
	check.Contains(t, run("clash", "s", flow.File{Path: "a/x"}).Error.Error(), "invalid_request", "both a file and a directory")

	for id, want := range map[string][]string{
		"first":    {"a=edited", "b=written"},
		"second":   {"a=edited", "b=rewritten", "dir/c=more", "dir="},
		"stranger": nil,
	} {
		var got []string
		for file, err := range f.Files(f.ctx, flow.FilesQuery{RunID: id, Content: true}) {
			check.OK(t, err)
			got = append(got, fmt.Sprintf("%s=%s", file.Path, file.Data))
		}
		slices.Sort(got)
		check.Equal(t, "the files of "+id, got, want)
	}

	for _, path := range []string{"", ".", "../x", "/x", "a//b", "a\x00"} {
		_, err := f.Submit(f.ctx, flow.Request{Input: flow.Prompt("go"), Files: []flow.File{{Path: path}}})
		check.Contains(t, fmt.Sprint(err), "files[0].path must")
	}
}
