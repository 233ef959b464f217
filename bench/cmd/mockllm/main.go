// Command mockllm is a stateless OpenAI Chat Completions server for benchmarks.
//
// The last user message is "steps=N". While fewer than N tool results follow
// it, the reply is one call of the tool "note"; after that it is "done" plus
// padding in 20 chunks. Every stream chunk is flushed on its own.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	head    = `{"id":"chatcmpl-mock","created":1700000000,"model":"mock","object":`
	padding = " lorem ipsum"
)

var (
	addr    = flag.String("addr", "127.0.0.1:18080", "listen address")
	latency = flag.Duration("latency", 0, "delay added to every call")

	calls, inFlight, conns atomic.Int64
	stepsRE                = regexp.MustCompile(`steps=(\d+)`)
)

func main() {
	flag.Parse()
	http.HandleFunc("POST /v1/chat/completions", complete)
	http.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"calls":%d,"in_flight":%d,"conns":%d}`, calls.Load(), inFlight.Load(), conns.Load())
	})
	srv := http.Server{Addr: *addr, ConnState: func(_ net.Conn, s http.ConnState) {
		if s == http.StateNew {
			conns.Add(1)
		}
	}}
	log.Fatal(srv.ListenAndServe())
}

func complete(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Stream   bool
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &req) != nil {
		http.Error(w, `{"error":{"message":"bad request"}}`, http.StatusBadRequest)
		return
	}
	var steps, results int
	for _, m := range req.Messages {
		switch m.Role {
		case "user":
			steps, results = 0, 0
			if s := stepsRE.FindSubmatch(m.Content); s != nil {
				steps, _ = strconv.Atoi(string(s[1]))
			}
		case "tool":
			results++
		}
	}
	calls.Add(1)
	inFlight.Add(1)
	defer inFlight.Add(-1)
	if *latency > 0 {
		select {
		case <-time.After(*latency):
		case <-r.Context().Done():
			return
		}
	}

	var message, finish string
	var deltas []string
	if results < steps {
		call := fmt.Sprintf(`"id":"call_%d","type":"function","function":{"name":"note","arguments":`, results+1)
		args := []string{`{\"text\":\"`, fmt.Sprintf(`%04d %s\"}`, results+1, strings.Repeat("x", 195))}
		finish = "tool_calls"
		message = `"content":null,"tool_calls":[{` + call + `"` + args[0] + args[1] + `"}}]`
		deltas = []string{
			`"role":"assistant","tool_calls":[{"index":0,` + call + `"` + args[0] + `"}}]`,
			`"tool_calls":[{"index":0,"function":{"arguments":"` + args[1] + `"}}]`,
		}
	} else {
		finish = "stop"
		message = `"content":"done` + strings.Repeat(padding, 19) + `"`
		deltas = []string{`"role":"assistant","content":"done"`}
		for range 19 {
			deltas = append(deltas, `"content":"`+padding+`"`)
		}
	}
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":60,"total_tokens":%d}`, len(body)/4, len(body)/4+60)

	if !req.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, head+`"chat.completion","choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}],%s}`, message, finish, usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	chunk := func(rest string) {
		fmt.Fprint(w, "data: "+head+`"chat.completion.chunk",`+rest+"}\n\n")
		w.(http.Flusher).Flush()
	}
	for _, d := range deltas {
		chunk(`"choices":[{"index":0,"delta":{` + d + `},"finish_reason":null}]`)
	}
	chunk(`"choices":[{"index":0,"delta":{},"finish_reason":"` + finish + `"}]`)
	chunk(`"choices":[],` + usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
}
