package bus

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// maxTraceBytes is twice what W3C Trace Context asks a relay to carry.
const maxTraceBytes = 1 << 10

// A Call is one request to the API.
type Call struct {
	// Tenant is from the subject, which is what NATS permissions govern.
	Tenant   string
	Encoding codec.Encoding
	// Trace is the caller's trace context. The reply carries whatever it is by then.
	Trace flow.Trace

	conn        *Conn
	replyTo     string
	body        []byte
	encodingErr error
}

func (c *Conn) newCall(subject, replyTo string, header nats.Header, body []byte) *Call {
	call := &Call{Tenant: token(subject, 2), Trace: traceOf(header), conn: c, replyTo: replyTo, body: body}
	// The reply repeats these, and must still fit in a message.
	if len(call.Trace.Parent)+len(call.Trace.State) > maxTraceBytes {
		call.Trace = flow.Trace{}
	}
	call.Encoding, call.encodingErr = EncodingOf(header)
	return call
}

// Decode reads the body strictly. An empty one sets nothing.
func (c *Call) Decode(v any) error {
	err := c.encodingErr
	if err == nil && len(c.body) > 0 {
		err = c.Encoding.UnmarshalStrict(c.body, v)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, codec.ErrTooManyValues), errors.Is(err, codec.ErrTooDeep):
		return flow.Errorf(flow.CodeTooLarge, "%v", err)
	}
	return flow.Errorf(flow.CodeInvalidRequest, "%v", err)
}

// RunID returns the valid run id in a body that may be otherwise unfit, or "".
func (c *Call) RunID() string {
	var ref flow.RunRef
	_ = c.Encoding.Unmarshal(c.body, &ref) // what comes before a fault is still read
	if flow.CheckRunID(ref.RunID) != nil {
		return ""
	}
	return ref.RunID
}

// Size returns the bytes of the call's body.
func (c *Call) Size() int { return len(c.body) }

// Awaited reports whether the caller wants a reply.
func (c *Call) Awaited() bool { return c.replyTo != "" }

// Reply answers the call.
func (c *Call) Reply(v any) { c.reply(c.Encoding.Marshal(v)) }

// ReplyClipped answers the call with as much of v as fits in a message.
func ReplyClipped[T Clipper[T]](c *Call, v T) {
	_, data, err := fit(c.Encoding, &v, c.conn.maxBody())
	c.reply(data, err)
}

func (c *Call) reply(data []byte, err error) {
	if err == nil && c.Awaited() {
		err = c.conn.nc.PublishMsg(&nats.Msg{Subject: c.replyTo, Header: Header(c.Encoding, c.Trace), Data: data})
	}
	if err != nil {
		c.Refuse(flow.Errorf(flow.CodeInternal, "send the reply: %v", err))
	}
}

// Refuse answers the call with an error.
func (c *Call) Refuse(reason *flow.Error) {
	if c.Awaited() {
		c.refuseTo(c.replyTo, reason)
	}
}

// RefuseAsOutcome puts the refusal where a caller with no reply subject waits for the run's outcome.
func (c *Call) RefuseAsOutcome(runID string, reason *flow.Error) {
	c.refuseTo(OutcomeSubject(c.Tenant, runID), reason)
}

func (c *Call) refuseTo(subject string, reason *flow.Error) {
	const maxMessageBytes = 2 << 10
	refusal := flow.Refusal{Error: new(*reason)}
	refusal.Error.Message = flow.Clip(reason.Message, maxMessageBytes)
	header := Header(c.Encoding, c.Trace)
	header.Set(micro.ErrorCodeHeader, string(reason.Code))
	header.Set(micro.ErrorHeader, strings.Join(strings.Fields(refusal.Error.Message), " ")) // a header is one line
	data, err := c.Encoding.Marshal(refusal)
	if err == nil {
		err = c.conn.nc.PublishMsg(&nats.Msg{Subject: subject, Header: header, Data: data})
	}
	if err != nil {
		c.conn.log.Warn("a refusal was not sent", "error", err)
	}
}

// IsRefusal reports whether a reply, or a message on an outcome subject, is a [flow.Refusal].
func IsRefusal(msg *nats.Msg) bool { return msg.Header.Get(micro.ErrorCodeHeader) != "" }
