package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	// maxBodyBytes leaves room for 32 MiB of images in base64.
	maxBodyBytes = 48 << 20
	// A client has this long to send its body, and to take each write.
	readTimeout, writeTimeout = 2 * time.Minute, time.Minute
)

// A call is a request from a caller who may make it.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	caller caller
	fleet  *client.Client
}

// decode reads the body into v, and returns its bytes.
func (c *call) decode(v any) ([]byte, error) {
	if c.r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // a broken connection fails the read too
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "read the body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if err := codec.JSON.UnmarshalStrict(body, v); errors.Is(err, codec.ErrTooManyValues) {
		return nil, flow.Errorf(flow.CodeTooLarge, "%v", err)
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "%v", err)
	}
	return body, nil
}

// reply sends the result of a call to the fleet, unless that failed.
func (c *call) reply(v any, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(c.w, http.StatusOK, v)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	data, err := codec.JSON.Marshal(v)
	if err != nil {
		return flow.Errorf(flow.CodeInternal, "encode the reply: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	write(w, append(data, '\n'))
	return nil
}

// write keeps a client that has stopped reading from holding a handler for ever. It reports no
// error, because a failed write ends the request's context.
func write(w http.ResponseWriter, data []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = w.Write(data)
}
