package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

const (
	stream = `"stream": true`
	retry  = "X-Stainless-Retry-Count: 1"
)

var note = fake.Call("note", `{"text": "x"}`)

func TestChatAnswers(t *testing.T) {
	aside := fake.Call("note", `{"text": "x"}`)
	aside.Result.Message.Content = runtimes.Text("Let me look.")
	f := newFleet(t, aside, fake.Say("It is 4."), aside, fake.Say("It is 4."), fake.Call("weather", `{"city":"Oslo"}`))

	whole := f.do(completions, chat("agent/main", `"presence_penalty": 1`)).
		want(http.StatusOK, `"content":"It is 4."`, `"finish_reason":"stop"`, `"warnings":["presence_penalty`)
	check.Contains(t, whole.header.Get("X-Fleet-Warning"), "presence_penalty")

	streamed := f.do(completions, chat("agent/main", stream, `"stream_options": {"include_usage": true}`)).
		want(http.StatusOK, `"finish_reason":"stop"`, `"choices":[],"usage"`, "data: [DONE]\n\n")
	check.Equal(t, "text", streamed.streamed(), "Let me look.\n\nIt is 4.")

	f.do(completions, chat("p:m", `"tools": [{"type": "function", "function": {"name": "weather"}}]`)).
		want(http.StatusOK, `"content":null`, `"arguments":"{\"city\":\"Oslo\"}"`, `"finish_reason":"tool_calls"`)

	f.do("GET /v1/models", "").want(http.StatusOK, `"agent/main"`, `"flow/idle"`, `"p:m"`)
	f.do("GET /v1/models/agent/main", "").want(http.StatusOK, `"id":"agent/main"`)
	for _, model := range []string{"gpt-4o", "agent/none", "flow/none", "p:unlisted"} {
		f.do(completions, chat(model)).want(http.StatusNotFound, `"model_not_found"`)
	}
	f.do(completions, "{").want(http.StatusBadRequest, "malformed JSON")
	f.do("GET /v1/chat/completions", "").want(http.StatusMethodNotAllowed, "takes POST")
	f.do("POST /v1/responses", "{}").want(http.StatusNotFound, "/v1/chat/completions")
}

func TestRepairedReply(t *testing.T) {
	draft, repaired := fake.Say("Not JSON."), fake.Say("```json\n{}\n```")
	f := newFleet(t, draft, repaired, draft, repaired)

	held := f.do(completions, chat("agent/main", stream, `"response_format": {"type": "json_object"}`)).want(http.StatusOK, "[DONE]")
	check.Equal(t, "text", held.streamed(), "{}")
	withdrawn := f.do(completions, chat("agent/typed", stream)).want(http.StatusOK, "answer_retracted")
	check.Equal(t, "text", withdrawn.streamed(), "Not JSON.")
}

func TestFailedRunInvitesNoRetry(t *testing.T) {
	failure := fake.Fail(runtimes.Failf(runtimes.InvalidRequest, "no"))
	f := newFleet(t, note, failure, note, failure)

	whole := f.do(completions, chat("agent/main"))
	check.Equal(t, "retry", []any{whole.status / 100, whole.header.Get("X-Should-Retry")}, []any{4, "false"})
	streamed := f.do(completions, chat("agent/main", stream)).want(http.StatusOK, `data: {"error":`)
	check.Equal(t, "the stream claims to be whole", strings.Contains(streamed.body, "[DONE]"), false)
}

func TestIdempotencyKey(t *testing.T) {
	f := newFleet(t, fake.Say("Once."), stall, stall)

	f.do(completions, chat("agent/main"), "Idempotency-Key: a").want(http.StatusOK, "Once.")
	again := f.do(completions, chat("agent/main", stream), "Idempotency-Key: a", retry).want(http.StatusOK)
	check.Equal(t, "text", again.streamed(), "Once.")
	f.do(completions, chat("agent/other"), "Idempotency-Key: a").want(http.StatusConflict, "run_id_conflict", "Idempotency-Key")

	run := f.leave(chat("agent/main"), "Idempotency-Key: b")
	go func() {
		<-f.stalled
		_ = f.server.Close() // which waits for the handlers, and is checked when the test ends
	}()
	cutOff := f.do(completions, chat("agent/main")).want(http.StatusFailedDependency, "stopping")
	for _, id := range []string{run.RunID, cutOff.header.Get("X-Fleet-Run-Id")} {
		status, err := f.Status(f.ctx, id)
		check.OK(t, err)
		check.Equal(t, "status", status.Status, flow.StatusRunning)
	}
}

func TestRetryAfterLeaving(t *testing.T) {
	f := newFleet(t, stall, stall, fake.Say("Safe."), note, stall, fake.Say("Anew."))
	f.wantCancelled(f.leave(chat("agent/other", stream)))

	f.wantCancelled(f.leave(chat("agent/main")))
	f.do(completions, chat("agent/main"), retry).want(http.StatusOK, "Safe.")

	withEffect := f.leave(chat("agent/main"))
	f.wantCancelled(withEffect)
	f.do(completions, chat("agent/main")).want(http.StatusPreconditionRequired, "unsafe_retry", withEffect.RunID)
	f.do(completions, chat("agent/main"), retry).want(http.StatusPreconditionRequired, "unsafe_retry")
	f.do(completions, chat("agent/main")).want(http.StatusOK, "Anew.")
}
