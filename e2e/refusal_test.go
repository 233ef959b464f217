package e2e

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestBadRequestsAreRefusedAndTheProcessLives(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.addWorker()
	const msgpack, invalid = "application/msgpack", flow.CodeInvalidRequest
	for _, c := range []struct {
		subject, contentType, body string
		code                       flow.Code
		cause                      string
	}{
		{"default.submit", "", `{"input": "hi"`, invalid, "malformed JSON"},
		{"default.run", "", `hello`, invalid, "malformed JSON"},
		{"default.submit", "", `{"input": "a"} {}`, invalid, "malformed JSON"},
		{"default.submit", "", `{"input": "a", "input": "b"}`, invalid, "duplicate"},
		{"default.submit", "", "{\"input\": \"\xff\"}", invalid, "UTF-8"},
		{"default.submit", "", `{"input": ` + strings.Repeat("[", 500_000), flow.CodeTooLarge, "nests"},
		{"default.submit", "", `[]`, invalid, "the body must be an object"},
		{"default.submit", msgpack, "\x81\xa5input", invalid, "malformed MessagePack"},
		{"default.submit", msgpack, "\x81\xa5input\xdd\xff\xff\xff\xff", invalid, "malformed MessagePack"},
		{"default.submit", msgpack, strings.Repeat("\x91", 900_000), flow.CodeTooLarge, "nests"},
		{"default.submit", msgpack, "\x82\xa5input\xa1a\xa4nope\x01", invalid, `unknown field "nope"`},
		{"default.submit", "text/xml", `<input/>`, invalid, "Content-Type"},
		{"default.submit", "", `{"input": "a", "model_contrct": {}}`, invalid, `unknown field "model_contrct"`},
		{"default.submit", "", `{"Input": "a"}`, invalid, `unknown field "Input"`},
		{"default.submit", "", `{"input": "a", "x\r\nNats-Evil: 1": 1}`, invalid, "unknown field"},
		{"default.submit", "", `{"input": "a", "max_iterations": "3"}`, invalid, "max_iterations must be a whole number"},
		{"default.submit", "", `{"input": "a", "model_contract": {"thinking": false}}`, invalid, "model_contract"},
		{"default.submit", "", `{"input": "a", "run_id": "a.>"}`, invalid, "run_id"},
		{"default.submit", "", ``, invalid, "input is empty"},
		{"default.submit", "", `{"input": " \n"}`, invalid, "input is empty"},
		{"default.run", "", `{"input": []}`, invalid, "input is empty"},
		{"default.submit", "", `{"input": "a", "agent_id": "nobody"}`, flow.CodeUnknownAgent, "nobody"},
		{"default.submit", "", `{"input": "a", "flow_id": "none"}`, flow.CodeUnknownFlow, "none"},
		{"other.submit", "", `{"input": "a"}`, flow.CodeUnknownTenant, "other"},
		{"other.list", "", ``, flow.CodeUnknownTenant, "other"},
		{"default.get", "", `{"run_id": "*"}`, invalid, "run_id"},
		{"default.get", "", `{"run_id": "x"}`, flow.CodeUnknownRun, `"x"`},
		{"default.cancel", "", `{"run_id": "x"}`, flow.CodeUnknownRun, `"x"`},
		{"default.events", "", `{"run_id": "x", "since": 1}`, invalid, `unknown field "since"`},
	} {
		request := &nats.Msg{Subject: "fleet.api." + c.subject, Data: []byte(c.body), Header: nats.Header{}}
		if c.contentType != "" {
			request.Header.Set("Content-Type", c.contentType)
		}
		reply, err := f.nc.RequestMsgWithContext(f.ctx, request)
		check.OK(t, err)
		encoding, err := bus.EncodingOf(reply.Header)
		check.OK(t, err)
		var refusal flow.Refusal
		check.OK(t, encoding.UnmarshalStrict(reply.Data, &refusal))
		check.Contains(t, refusal.Error.Message, c.cause)
		check.Equal(t, "the code for "+c.cause, refusal.Error.Code, c.code)
		check.Equal(t, "the code's header", reply.Header.Get("Nats-Service-Error-Code"), string(c.code))
		check.Contains(t, reply.Header.Get("Nats-Service-Error"), c.cause)
		check.Equal(t, "the reply is MessagePack", reply.Header.Get("Content-Type") == msgpack, c.contentType == msgpack)
	}
	f.await(f.submit("a", ""), flow.StatusCompleted)
	check.Equal(t, "steps", f.world.taken(), []string{"a/model0"})
	f.checkOutcomes()
}
