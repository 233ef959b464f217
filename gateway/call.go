package gateway

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// writeTimeout is how long a client has to take each write.
const writeTimeout = time.Minute

// A call is a request from a caller who may make it.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	caller caller
	fleet  *client.Client
	// reading is shared by all calls, and counts the bytes of large bodies.
	reading *semaphore.Weighted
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
