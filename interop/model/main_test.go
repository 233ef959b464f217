// Package model_test drives a fleet against llama.cpp's server and a real model. The model is tiny,
// so no test depends on what it says.
package model_test

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	modelName   = "smollm2"
	contextSize = 1024
	question    = "What is the capital of France?"
)

// startServer returns the address of a server whose model is loaded. Each test has its own, so
// that none finds another's prompt in the cache.
func startServer(t *testing.T, flags ...string) string {
	t.Helper()
	addr := rig.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	server := rig.Command{
		Path: rig.Tool(t, "llama.cpp/bin/llama-server"),
		Args: append([]string{
			"--model", rig.Tool(t, "smollm2.gguf"), "--alias", modelName, "--host", host, "--port", port,
			"--ctx-size", strconv.Itoa(contextSize), "--parallel", "1", "--temp", "0", "--offline",
			"--threads", "1", // more would spin, waiting for each other, on a busy machine
		}, flags...),
	}.Start(t)
	server.Await("load the model", rig.Healthy("http://"+addr+"/health"))
	return addr
}

// config returns a fleet.yaml for the server at addr.
func config(addr, model string) string {
	return fmt.Sprintf(`
providers:
  llama: {base_url: "http://%s/v1"}
agents:
  main: {model: "llama:%[2]s", max_output_tokens: 32}
  scribe: {model: "llama:%[2]s", max_output_tokens: 32, tools: [note, read_file, list_dir, grep]}
  unbounded: {model: "llama:%[2]s"}
`, addr, model)
}
