package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/tools/mcp"
)

// sloppyAnswer answers as a server written by hand might, or returns "" to a notification.
func sloppyAnswer(message []byte) string {
	var request struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return ""
	}
	answer := `"error":{"code":-32601,"message":"no such method"}`
	switch request.Method {
	case "initialize":
		answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
	case "tools/list":
		answer = `"result":{"tools":[7,null,{"annotations":{"readOnlyHint":"yes"},"name":"bad"},{"name":"good"}]}`
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}

func TestAMalformedEntryCostsOnlyItsOwnTool(t *testing.T) {
	overHTTP := func(contentType, format string) mcp.Config {
		host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			message, _ := io.ReadAll(r.Body)
			if answer := sloppyAnswer(message); answer != "" {
				w.Header().Set("Content-Type", contentType)
				_, _ = fmt.Fprintf(w, format, answer)
			} else if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusAccepted)
			} else {
				w.WriteHeader(http.StatusMethodNotAllowed)
			}
		}))
		t.Cleanup(host.Close)
		return mcp.Config{URL: host.URL}
	}
	program := stdio()
	program.Env["PLAY"] = "sloppy"
	for name, cfg := range map[string]mcp.Config{
		"stdio": program, "json": overHTTP("application/json", "%s"), "events": overHTTP("text/event-stream", "event: message\r\ndata: %s\r\n\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			server, set := open(t, cfg)
			if listing := server.Listing(); listing.Err != nil || !listing.Has("s_good") {
				t.Fatalf("the listing is %+v", listing)
			}
			wantFailure(t, set, "s_bad", false, "readOnlyHint")
		})
	}
}
