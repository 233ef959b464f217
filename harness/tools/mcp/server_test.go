package mcp_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/tools/mcp"
)

// The test binary also plays a server, and a worker that is killed.
func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "server":
		fmt.Println("starting up") // Servers do this, though they must not.
		_ = newServer(func() { os.Exit(3) }).Run(context.Background(), &sdk.StdioTransport{})
		syscall.Exit(0)
	case "sloppy":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(sloppyAnswer(lines.Bytes()))
		}
		syscall.Exit(0)
	case "worker":
		mcp.New(mcp.Config{Argv: os.Args[1:], StartTimeout: time.Hour}).Refresh(context.Background())
	default:
		m.Run()
	}
}

func newServer(die func()) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add := func(tool sdk.Tool, run func(*sdk.CallToolRequest) (*sdk.CallToolResult, error)) {
		if tool.InputSchema == nil {
			tool.InputSchema = map[string]string{"type": "object"}
		}
		server.AddTool(&tool, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return run(req) })
	}
	say := func(text string) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	}
	echo := func(req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		meta, _ := json.Marshal(req.Params.Meta)
		return say(req.Params.Name + " " + string(req.Params.Arguments) + " " + string(meta))
	}
	add(sdk.Tool{Name: "echo", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}, echo)
	add(sdk.Tool{Name: "put.item", Annotations: &sdk.ToolAnnotations{IdempotentHint: true}}, echo)
	add(sdk.Tool{Name: "loop", InputSchema: map[string]string{"type": "object", "$ref": "#"}}, echo)
	add(sdk.Tool{Name: "env"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say(strings.Join(os.Environ(), "\n")) })
	add(sdk.Tool{Name: "pid"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say(strconv.Itoa(os.Getpid())) })
	add(sdk.Tool{Name: "long"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say(strings.Repeat("{", 100_000)) })
	add(sdk.Tool{Name: "die"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) { die(); return say("") })
	add(sdk.Tool{Name: "refuse"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) { return nil, errors.New("not today") })
	add(sdk.Tool{Name: "fail"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: "no such order"}}}, nil
	})
	add(sdk.Tool{Name: "draw"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{StructuredContent: map[string]int64{"id": 1<<62 + 1}, Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}, &sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF")},
		}}, nil
	})
	add(sdk.Tool{Name: "grow"}, func(*sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		add(sdk.Tool{Name: "grown"}, echo)
		return say("")
	})
	return server
}

func stdio() mcp.Config {
	return mcp.Config{Argv: []string{os.Args[0]}, Env: map[string]string{"PLAY": "server"}}
}

// A host serves over HTTP. A restart forgets its sessions.
type host struct {
	*httptest.Server
	handler atomic.Pointer[sdk.StreamableHTTPHandler]
	// status, if set, answers the calls of tools.
	status, calls atomic.Int32
}

func newHost(t *testing.T, stateless bool) *host {
	h := new(host)
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		isCall := bytes.Contains(body, []byte("tools/call"))
		if isCall {
			h.calls.Add(1)
		}
		if status := int(h.status.Load()); r.Header.Get("Authorization") != "Bearer "+secret {
			http.Error(w, "who?", http.StatusUnauthorized)
		} else if isCall && status != 0 {
			w.WriteHeader(status)
		} else {
			h.handler.Load().ServeHTTP(w, r)
		}
	}))
	h.restart(stateless)
	h.Config.SetKeepAlivesEnabled(false) // A call that crosses with the closing of an idle connection is lost.
	h.Start()
	t.Cleanup(h.Close)
	return h
}

func (h *host) restart(stateless bool) {
	server := newServer(h.CloseClientConnections)
	h.handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
}

const secret = "key-0123456789"

func (h *host) config() mcp.Config {
	return mcp.Config{URL: h.URL + "?key=" + secret, Headers: map[string]string{"Authorization": "Bearer " + secret}}
}

func open(t *testing.T, cfg mcp.Config) (*mcp.Server, *tools.Set) {
	t.Helper()
	cfg.Name, cfg.StartTimeout = "s", cmp.Or(cfg.StartTimeout, time.Minute)
	server := mcp.New(cfg)
	t.Cleanup(server.Close)
	set, err := new(tools.Catalog).WithSources(server).Open(t.Context(), tools.Selection{Allow: []string{"*"}})
	if err != nil {
		t.Fatal(err)
	}
	return server, set
}

func use(t *testing.T, set *tools.Set, name string, call tools.Call) (string, error) {
	tool, args, err := set.Prepare(name, string(call.Args))
	if err != nil {
		return "", err
	}
	call.Args = args
	return tool.Invoke(t.Context(), call)
}

func wantResult(t *testing.T, set *tools.Set, name string, call tools.Call, parts ...string) string {
	t.Helper()
	result, err := use(t, set, name, call)
	for _, part := range append(parts, "") {
		if err != nil || !strings.Contains(result, part) {
			t.Fatalf("%s: %.300q, %v; want %.300q", name, result, err, part)
		}
	}
	return result
}

func wantFailure(t *testing.T, set *tools.Set, name string, lost bool, part string) {
	t.Helper()
	_, err := use(t, set, name, tools.Call{})
	if err == nil || errors.Is(err, tools.ErrInterrupted) != lost || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), secret) {
		t.Fatalf("%s: %v; want %q, lost: %v, and no secret", name, err, part, lost)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type workspace struct{ sandbox.Sandbox }

func (workspace) Dir() string { return "/w" }

func TestCalls(t *testing.T) {
	for name, config := range map[string]func(*testing.T) mcp.Config{
		"stdio":     func(*testing.T) mcp.Config { return stdio() },
		"sessions":  func(t *testing.T) mcp.Config { return newHost(t, false).config() },
		"stateless": func(t *testing.T) mcp.Config { return newHost(t, true).config() },
	} {
		t.Run(name, func(t *testing.T) {
			_, set := open(t, config(t))
			wantResult(t, set, "s_echo", tools.Call{
				Args: jsontext.Value(`{"id":12345678901234567890}`), Agent: "a", RunID: "r", IdempotencyKey: "k", Traceparent: "p", Sandbox: workspace{},
			}, `{"id":12345678901234567890}`, `/agent":"a"`, `/run_id":"r"`, `/idempotency_key":"k"`, `"traceparent":"p"`, `/workspace":"/w"`)
			safe, _ := tools.Names("s_put.item")
			wantResult(t, set, safe, tools.Call{}, "put.item {}")
			wantResult(t, set, "s_long", tools.Call{}, strings.Repeat("{", 100_000))
			images := new(tools.Images)
			wantResult(t, set, "s_draw", tools.Call{Images: images}, "left out: 4 bytes of audio/wav", `{"id":4611686018427387905}`)
			if len(images.Parts()) != 1 {
				t.Errorf("%d images, want 1", len(images.Parts()))
			}
			wantFailure(t, set, "s_fail", false, "no such order")
			wantFailure(t, set, "s_refuse", false, "not today")
			wantFailure(t, set, "s_loop", false, "refers to itself")

			wantResult(t, set, "s_grow", tools.Call{})
			eventually(t, "the new tool", func() bool {
				wantResult(t, set, "s_echo", tools.Call{})
				_, _, err := set.Prepare("s_grown", "")
				return err == nil
			})

			wantFailure(t, set, "s_die", true, "gave no answer")
			wantResult(t, set, "s_echo", tools.Call{})
		})
	}
}

func TestAnnotationsPermitARerunOnlyIfTrusted(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		cfg := newHost(t, false).config()
		cfg.TrustAnnotations = trusted
		cfg.Adjust = map[string]func(*tools.Tool){"s_put_item": func(tool *tools.Tool) { tool.Approval = true }}
		_, set := open(t, cfg)
		for name, claim := range map[string]tools.Claim{"s_echo": tools.Shared, "s_put_item": tools.Global} {
			tool, _, err := set.Prepare(name, "")
			if err != nil || tool.Claim != claim || tool.Repeatable() != trusted || tool.Approval != (name == "s_put_item") {
				t.Errorf("trusted: %v: %s is %+v, %v", trusted, name, tool, err)
			}
		}
	}
}

func TestACallOverHTTPIsLostOnlyIfItMayHaveRun(t *testing.T) {
	h := newHost(t, false)
	_, set := open(t, h.config())
	for status, lost := range map[int32]bool{403: false, 429: false, 408: true, 500: true, 502: true, 504: true} {
		h.status.Store(status)
		h.calls.Store(0)
		wantFailure(t, set, "s_pid", lost, "")
		if calls := h.calls.Load(); lost && calls != 1 {
			t.Errorf("after status %d, the call was sent %d times", status, calls)
		}
	}
	h.status.Store(0)
	wantResult(t, set, "s_echo", tools.Call{})
	h.restart(false)
	wantResult(t, set, "s_echo", tools.Call{})

	_ = h.Listener.Close()
	wantFailure(t, set, "s_pid", false, "the call was not made")
}

func TestHeadersDoNotFollowARedirect(t *testing.T) {
	other := newHost(t, false)
	front := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer front.Close()
	cfg := other.config()
	cfg.URL = front.URL
	_, set := open(t, cfg)
	wantFailure(t, set, "s_echo", false, "redirect")
}

func TestAProgramSeesOnlyItsOwnVariablesAndIsRestarted(t *testing.T) {
	t.Setenv("PROVIDER_KEY", secret)
	server, set := open(t, stdio())
	if env, want := wantResult(t, set, "s_env", tools.Call{}), "PATH="+os.Getenv("PATH")+"\nPLAY=server"; env != want {
		t.Errorf("its environment is %q, want %q", env, want)
	}
	pid := func() int {
		pid, _ := strconv.Atoi(wantResult(t, set, "s_pid", tools.Call{}))
		return pid
	}
	first := pid()
	_ = syscall.Kill(first, syscall.SIGKILL)
	eventually(t, "the program to end", func() bool { return syscall.Kill(first, 0) != nil })
	second := pid()
	server.Close()
	if second == first || syscall.Kill(second, 0) == nil {
		t.Errorf("process %d followed %d, and must end on Close", second, first)
	}
}

func TestABrokenServerSaysWhy(t *testing.T) {
	for want, cfg := range map[string]mcp.Config{
		"cannot start absent":                    {Argv: []string{"/absent"}},
		"(exit status 2): bad key $TOKEN":        {Argv: []string{"sh", "-c", "echo bad key $TOKEN >&2; exit 2"}, Env: map[string]string{"TOKEN": secret}},
		"it did not answer within 50ms":          {Argv: []string{"sh", "-c", "cat >/dev/null; true"}, StartTimeout: 50 * time.Millisecond},
		http.StatusText(http.StatusUnauthorized): {URL: newHost(t, false).URL},
	} {
		server, set := open(t, cfg)
		eventually(t, want, func() bool { return strings.Contains(server.Listing().Err.Error(), want) })
		wantFailure(t, set, "s_echo", false, want)
	}
}

// The server is a launcher whose child never reads its input, so neither EOF nor a signal to the
// launcher would end it.
func TestAProgramDoesNotOutliveTheWorker(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	worker := exec.Command(os.Args[0], "sh", "-c", `read -r request; sleep 100 >"$0"; true`, fifo)
	worker.Env = append(os.Environ(), "PLAY=worker")
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	output, err := os.Open(fifo) // This waits for the child.
	if err != nil {
		t.Fatal(err)
	}
	_, _ = worker.Process.Kill(), worker.Wait()
	defer time.AfterFunc(time.Minute, func() { t.Error("the server's child lives on") }).Stop()
	_, _ = io.Copy(io.Discard, output) // This ends when the child does.
	_ = output.Close()
}
