package tools_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func server(t *testing.T, name string) string {
	t.Helper()
	return rig.Tool(t, "mcp/node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js")
}

func TestTheReferenceServersOverStdio(t *testing.T) {
	dir, node := t.TempDir(), rig.Tool(t, "node/node")
	config := configWith(t, "tools: [files_*, all_*, broken_*], deny_tools: [files_move_file]", fmt.Sprintf(`
mcp:
  files: {command: [%q, %q, %q]}
  all: {command: [%[1]q, %[4]q], env: {GREETING: hello}}
  broken: {command: [%[1]q, --eval, "process.exit(7)"]}
`, node, server(t, "filesystem"), dir, server(t, "everything")))

	report := rig.Command{Path: rig.Path(t, "bin/fleet"), Args: []string{"check", "--config", rig.WriteFile(t, "fleet.yaml", config)}}.Run(t)
	for _, want := range []string{"mcp files: ok", "mcp all: ok", "exit status 7"} {
		if report.Code != 1 || !strings.Contains(report.Stdout, want) || strings.Contains(report.Stdout, "\ntool ") {
			t.Errorf("fleet check exited with %d; want 1, no tool set aside, and %q in:\n%s", report.Code, want, report.Stdout)
		}
	}

	fleet := rig.StartFleet(t, config)
	path := filepath.Join(dir, "a.txt")
	use(t, fleet, call(`files_write_file {"path":%q,"content":"grüß dich"}`, path), true, "a.txt")
	if text, err := os.ReadFile(path); string(text) != "grüß dich" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	use(t, fleet, call(`files_read_text_file {"path":%q}`, path), true, "grüß dich")
	use(t, fleet, call(`files_read_text_file {"path":%q}`, rig.WriteFile(t, "outside", "")), false, "Access denied")
	use(t, fleet, call(`files_read_text_file {"path":1}`), false, "do not fit its schema")
	use(t, fleet, call(`files_move_file {"source":%q,"destination":"%[1]s.moved"}`, path), false, "there is no tool named")
	use(t, fleet, call(`all_get-sum {"a":2,"b":40}`), true, "42")
	use(t, fleet, call(`all_get-tiny-image {}`), true, "data:image/png;base64,")
	use(t, fleet, call(`broken_tool {}`), false, "exit status 7")
	env := rig.Decode[map[string]string](t, use(t, fleet, call(`all_get-env {}`), true, "hello").FinalText)
	if delete(env, "PATH"); len(env) != 1 {
		t.Errorf("the server's environment is %v", env)
	}
}

func TestAReferenceServerOverHTTPIsRestarted(t *testing.T) {
	addr := rig.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	start := func() *rig.Process {
		p := rig.Command{Path: rig.Tool(t, "node/node"), Args: []string{server(t, "everything"), "streamableHttp"}, Env: []string{"PORT=" + port}}.Start(t)
		p.Await("listen", func() bool { return strings.Contains(p.Stderr(), "listening") })
		return p
	}
	first := start()
	fleet := rig.StartFleet(t, configWith(t, "tools: [all_echo]", fmt.Sprintf(`mcp: {all: {url: "http://%s/mcp"}}`, addr)))
	use(t, fleet, call(`all_echo {"message":"one"}`), true, "one")
	first.Kill()
	use(t, fleet, call(`all_echo {"message":"two"}`), false, "the call was not made")
	start()
	use(t, fleet, call(`all_echo {"message":"three"}`), true, "three")
}
