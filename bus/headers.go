package bus

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	contentTypeHeader = "Content-Type"
	traceparentHeader = "traceparent"
	tracestateHeader  = "tracestate"
)

// Header returns the headers of a public message.
func Header(encoding codec.Encoding, trace flow.Trace) nats.Header {
	header := nats.Header{}
	if encoding != codec.JSON {
		header.Set(contentTypeHeader, encoding.ContentType())
	}
	if trace.Parent != "" {
		header.Set(traceparentHeader, trace.Parent)
	}
	if trace.State != "" {
		header.Set(tracestateHeader, trace.State)
	}
	return header
}

// EncodingOf returns the encoding that a public message announces.
func EncodingOf(header nats.Header) (codec.Encoding, error) {
	return codec.ParseContentType(headerValue(header, contentTypeHeader))
}

func traceOf(header nats.Header) flow.Trace {
	return flow.Trace{Parent: headerValue(header, traceparentHeader), State: headerValue(header, tracestateHeader)}
}

// headerValue ignores case. NATS does not, but clients built on HTTP's header types change it.
func headerValue(header nats.Header, name string) string {
	for key, values := range header {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func encodingOfRun(run *flow.Run) codec.Encoding {
	if run.Msgpack {
		return codec.Msgpack
	}
	return codec.JSON
}
