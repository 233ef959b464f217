package replay

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Recorder is a runtime that writes down what another one answers. A recording holds whole
// prompts and replies, and no credentials.
type Recorder struct {
	next runtimes.Runtime

	mu sync.Mutex
	w  io.Writer
}

// NewRecorder records the calls to next, with one Write to w for each line.
func NewRecorder(next runtimes.Runtime, w io.Writer) *Recorder {
	return &Recorder{next: next, w: w}
}

// Stream implements [runtimes.Runtime]. A call that cannot be recorded fails, since a recording
// with a gap would only fail later. A call that its caller stopped, by cancelling it or from
// BeforeSend, says nothing about the provider and is left out.
func (r *Recorder) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	request, digest, err := encode(req)
	if err != nil {
		return nil, err
	}
	var veto error
	watched := *req
	if req.BeforeSend != nil {
		watched.BeforeSend = func(payload runtimes.Payload) error {
			veto = req.BeforeSend(payload)
			return veto
		}
	}
	result, callErr := r.next.Stream(ctx, &watched, emit)

	if result == nil && callErr == nil {
		callErr = errors.New("the runtime returned neither a reply nor an error")
	}
	rec := record{Version: formatVersion, Digest: digest, Request: request}
	if callErr == nil {
		rec.Result, rec.LatencyMS = result, result.Latency.Milliseconds()
	} else {
		f := runtimes.AsFailure(callErr)
		if veto != nil || f.Code == runtimes.Aborted || errors.Is(callErr, ctx.Err()) {
			return nil, callErr
		}
		rec.Failure = &failure{Failure: *f, RetryAfterMS: f.RetryAfter.Milliseconds()}
	}
	if err := r.write(&rec); err != nil {
		return nil, &runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "cannot record the model call: " + err.Error()}
	}
	return result, callErr
}

func (r *Recorder) write(rec *record) error {
	line, err := json.Marshal(rec, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err = r.w.Write(append(line, '\n'))
	return err
}

// Capabilities are those of the runtime that is recorded, less batching: a batch would go unrecorded.
func (r *Recorder) Capabilities() runtimes.Capabilities {
	can := r.next.Capabilities()
	can.MaxBatchSize = 0
	return can
}
