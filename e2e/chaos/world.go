package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// A world is the provider, and what the tools act on. It keeps its own log of all that reaches it.
type world struct {
	plan   *plan
	server *httptest.Server

	mu sync.Mutex
	// visits are by the name of the script, in order of arrival.
	visits map[string][]visit
}

// A visit is one request to the provider or, if op is set, one execution of a tool.
type visit struct {
	at time.Time
	// worker is the name of the process that it came from.
	worker string
	step   int

	// history is the earlier prompts of the conversation, and reply the text that was to be sent.
	history []string
	reply   string
	mishap  bool

	op  *op
	key string
}

func newWorld(p *plan) *world {
	w := &world{plan: p, visits: map[string][]visit{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{worker}/v1/chat/completions", w.complete)
	mux.HandleFunc("POST /{worker}/tool", w.act)
	w.server = httptest.NewServer(mux)
	return w
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// arrive logs a request to the provider. Each try gets a text of its own, by which it is known in the journal.
func (w *world) arrive(worker string, messages []message) (s *script, v visit, try int) {
	v = visit{worker: worker}
	for _, m := range messages {
		switch m.Role {
		case "user":
			name, _, _ := strings.Cut(m.Content, " ")
			v.history, v.step, s = append(v.history, name), 0, w.plan.scripts[name]
		case "assistant":
			v.step++
		}
	}
	if s == nil {
		return nil, v, 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, earlier := range w.visits[s.name] {
		if earlier.op == nil && earlier.step == v.step {
			try++
		}
	}
	v.step = min(v.step, len(s.steps)-1)
	v.at, v.history, v.reply = time.Now(), v.history[:len(v.history)-1], fmt.Sprintf("%s step %d try %d", s.name, v.step, len(w.visits[s.name]))
	v.mishap = try < len(s.steps[v.step].mishaps)
	w.visits[s.name] = append(w.visits[s.name], v)
	return s, v, try
}

func (w *world) complete(rw http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []message `json:"messages"`
	}
	err := json.UnmarshalRead(r.Body, &request)
	s, v, try := w.arrive(r.PathValue("worker"), request.Messages)
	if err != nil || s == nil {
		http.Error(rw, "this is no run of the plan", http.StatusBadRequest)
		return
	}
	st := s.steps[v.step]
	rw.Header().Set("Content-Type", "text/event-stream")
	send := func(delta, finish string) {
		fmt.Fprintf(rw, `data: {"model":"m1","choices":[{"index":0,"delta":{%s},"finish_reason":%s}]}`+"\n\n", delta, finish)
		_ = http.NewResponseController(rw).Flush() // a caller that has gone shows in the context
	}
	begin := func() { send(fmt.Sprintf(`"content":%q`, v.reply), "null") }
	if v.mishap {
		st.mishaps[try].befall(rw, begin)
		return
	}
	if begin(); s.hangs && len(st.ops) == 0 {
		<-r.Context().Done()
	}
	if !sleep(r.Context(), st.takes) {
		return
	}
	finish := `"stop"`
	for i, o := range st.ops {
		args := fmt.Sprintf(`{"op":%q}`, o.name)
		if finish = `"tool_calls"`; o.tool == subagent {
			args = fmt.Sprintf(`{"agent":"helper","task":%q}`, o.name)
		}
		send(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]`, i, o.name, o.tool, args), "null")
	}
	send("", finish)
	fmt.Fprint(rw, `data: {"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":10}}`+"\n\ndata: [DONE]\n\n")
}

func (m mishap) befall(rw http.ResponseWriter, begin func()) {
	switch m {
	case rateLimitedForLong: // for long enough that the run gives up its worker
		rw.Header().Set("Retry-After", "4")
		fallthrough
	case rateLimited:
		http.Error(rw, "slow down", http.StatusTooManyRequests)
	case streamEndsEarly:
		begin()
	case connectionDrops:
		begin()
		panic(http.ErrAbortHandler)
	default:
		http.Error(rw, "out of order", http.StatusInternalServerError)
	}
}

type opArgs struct {
	Op string `json:"op"`
}

// act has its effect as soon as it is reached, and then takes its time to answer.
func (w *world) act(rw http.ResponseWriter, r *http.Request) {
	var args opArgs
	err := json.UnmarshalRead(r.Body, &args)
	o := w.plan.ops[args.Op]
	if err != nil || o == nil {
		http.Error(rw, "this is no tool call of the plan", http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	v := visit{at: time.Now(), worker: r.PathValue("worker"), step: o.step, op: o, key: r.Header.Get("Idempotency-Key")}
	w.visits[o.script.name] = append(w.visits[o.script.name], v)
	w.mu.Unlock()
	sleep(r.Context(), o.takes)
}

// actAsTool does not return if a worker has started this program as one of its tools.
func actAsTool() {
	url := os.Getenv("CHAOS_TOOL_URL")
	if url == "" {
		return
	}
	req, err := http.NewRequest(http.MethodPost, url, os.Stdin)
	if err == nil {
		req.Header.Set("Idempotency-Key", os.Getenv("FLEET_IDEMPOTENCY_KEY"))
		_, err = exchange(req)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print("ok")
	os.Exit(0)
}

func exchange(req *http.Request) (string, error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}
