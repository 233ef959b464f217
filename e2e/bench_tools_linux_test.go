package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"testing/fstest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

const toolsConfig = `
tools:
  command: {command: [cat, %[1]q], description: Print the result.}
mcp:
  stdio: {command: [%[2]q], env: {MCP_RESULT: %[1]q}}
  http: {url: %[3]q}
shell: {read: [%[4]q]}
`

// With MCP_RESULT, this binary is an MCP server on stdio.
func init() {
	if path := os.Getenv("MCP_RESULT"); path != "" {
		_ = resultServer(path).Run(context.Background(), &mcp.StdioTransport{}) // it ends when its worker does
		os.Exit(0)
	}
}

// resultServer has one tool, get, which returns a file's text.
func resultServer(path string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bench"}, nil)
	server.AddTool(&mcp.Tool{Name: "get", InputSchema: map[string]string{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			text, err := os.ReadFile(path)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, err
		})
	return server
}

// BenchmarkTools times a run that calls one tool, of each kind, for a result of each size.
func BenchmarkTools(b *testing.B) {
	self, err := os.Executable()
	check.OK(b, err)
	for _, size := range []int{100, 500_000, 5_000_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			result, dir := prose(size), b.TempDir()
			path := writeFile(b, dir, "result", result)
			server := resultServer(path)
			url := serveHTTP(b, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
			for _, kind := range []struct{ name, tool, args string }{
				{"note", "note", `{"text":"` + result + `"}`},
				{"command", "command", "{}"},
				{"mcp-stdio", "stdio_get", "{}"},
				{"mcp-http", "http_get", "{}"},
				{"nats", "served_get", "{}"},
				{"shell", "shell", `{"command":"cat ` + path + `"}`},
			} {
				if size > 1<<20 && (kind.name == "nats" || kind.name == "note") {
					continue // the one cannot answer with more than a message, and no model writes that much for the other
				}
				b.Run(kind.name, func(b *testing.B) {
					r := newRig(b, setup{agent: "tools: [" + kind.tool + "]", config: fmt.Sprintf(toolsConfig, path, self, url, dir)})
					req := say(use(1, 1, kind.tool, kind.args))
					if kind.name == "nats" {
						req.ToolService = r.serveTool(b, result)
					}
					r.lone(b, r.do(req))
				})
			}
		})
	}
}

func (r *rig) serveTool(b *testing.B, result string) (service string) {
	for verb, reply := range map[string]string{"list": `{"tools": [{"name": "served_get"}]}`, "call.served_get": result} {
		_, err := r.nc.Subscribe("fleet.tools.default.bench."+verb, func(m *nats.Msg) { _ = m.Respond([]byte(reply)) }) // a lost reply fails the run
		check.OK(b, err)
	}
	return "bench"
}

// BenchmarkWorkspace times a run that calls one tool, in a session with many files of 1 KB.
func BenchmarkWorkspace(b *testing.B) {
	r := newRig(b, setup{agent: "tools: [read_file, write_file, grep, shell]"})
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n, "files"), func(b *testing.B) {
			files, text := fstest.MapFS{}, prose(1000)
			for i := range n {
				files[fmt.Sprintf("src/%d/%d.txt", i/100, i)] = &fstest.MapFile{Data: fmt.Append(nil, i, text), Mode: 0o644}
			}
			var archive bytes.Buffer
			w := tar.NewWriter(&archive)
			check.OK(b, errors.Join(w.AddFS(files), w.Close()))
			attach := func(id string) error {
				return r.do(flow.Request{RunID: id, Session: id, Input: flow.Prompt("hello"), Files: []flow.File{{Path: ".", Tar: true, Data: archive.Bytes()}}})()
			}
			r.time(b, "attach", func() error { return attach(flow.NewRunID()) })
			for _, call := range [][2]string{
				{"read_file", `{"path":"src/0/1.txt"}`},
				{"write_file", `{"path":"src/0/0.txt","content":"#"}`},
				{"grep", `{"pattern":"absent#"}`},
				{"shell", `{"command":"echo # >src/0/0.txt"}`},
			} {
				b.Run(call[0], func(b *testing.B) {
					id := flow.NewRunID()
					check.OK(b, attach(id))
					r.lone(b, r.do(flow.Request{Session: id, Input: flow.Prompt(use(1, 1, call[0], call[1]))}))
				})
			}
			b.Run("download", func(b *testing.B) {
				id := flow.NewRunID()
				check.OK(b, attach(id))
				r.lone(b, func() error { return drain(r.Files(r.ctx, flow.FilesQuery{RunID: id, Content: true})) })
			})
		})
	}
}

// BenchmarkSubagents times a run that hands out tasks of one model call each.
func BenchmarkSubagents(b *testing.B) {
	r := newRig(b, setup{agent: "subagents: [helper]"})
	const task = `{"agent":"helper","task":"task #"}`
	for _, n := range []int{1, 10, 100} {
		r.time(b, fmt.Sprint("at-once/", n), r.do(say(use(1, n, "subagent", task))))
		r.time(b, fmt.Sprint("in-turn/", n), r.do(say(use(n, 1, "subagent", task))))
	}
}
