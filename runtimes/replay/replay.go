package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Runtime answers from a recording. Equal requests get their recorded answers in order, and the
// last of them from then on.
type Runtime struct {
	path string

	mu      sync.Mutex
	answers map[string][]*record // by digest; never empty
}

// Open reads a whole recording. An error in its content reads "FILE:LINE: CAUSE".
func Open(path string) (*Runtime, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: a recording must be a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r := &Runtime{path: path, answers: map[string][]*record{}}
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		rec, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		r.answers[rec.Digest] = append(r.answers[rec.Digest], rec)
	}
	return r, nil
}

func parse(line []byte) (*record, error) {
	var rec record
	if err := json.Unmarshal(line, &rec); err != nil {
		return nil, fmt.Errorf("not a recorded call: %w", err)
	}
	switch {
	case rec.Version != formatVersion:
		return nil, fmt.Errorf("the version is %d, and only %d can be read", rec.Version, formatVersion)
	case rec.Digest == "":
		return nil, errors.New("the digest is missing")
	case (rec.Result == nil) == (rec.Failure == nil):
		return nil, errors.New("a line must have either a result or a failure")
	}
	rec.Request = nil // it is most of a recording's size
	return &rec, nil
}

// Stream implements [runtimes.Runtime]. No bytes leave the process, so BeforeSend is not called.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	if ctx.Err() != nil {
		return nil, runtimes.Cancelled()
	}
	_, digest, err := encode(req)
	if err != nil {
		return nil, err
	}
	rec := r.take(digest)
	if rec == nil {
		return nil, &runtimes.Failure{
			Code: runtimes.InvalidRequest,
			Message: fmt.Sprintf("%s has no answer to this request; record it again if the prompt, tools or settings changed (model %q, messages: %d, %s)",
				r.path, req.Model, len(req.Messages), digest),
		}
	}
	if rec.Failure != nil {
		f := rec.Failure.Failure
		f.RetryAfter = time.Duration(rec.Failure.RetryAfterMS) * time.Millisecond
		return nil, &f
	}
	result := *rec.Result
	result.Latency, result.Warnings = time.Duration(rec.LatencyMS)*time.Millisecond, slices.Clone(result.Warnings)
	if result.CostUSD != nil {
		result.CostUSD = new(*result.CostUSD)
	}
	message := &result.Message
	message.Content, message.ToolCalls = slices.Clone(message.Content), slices.Clone(message.ToolCalls)
	if message.Reasoning != "" {
		emit(runtimes.Delta{Text: message.Reasoning, Kind: runtimes.DeltaReasoning})
	}
	if text := message.Content.String(); text != "" {
		emit(runtimes.Delta{Text: text})
	}
	return &result, nil
}

// Capabilities declares the limit and schemas enforced, since an answer is given only for those that
// it was recorded with.
func (*Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		OutputLimit: runtimes.Native, StructuredTools: runtimes.Native, FreeToolChoice: true, Images: true, Abort: true, Usage: true,
	}
}

func (r *Runtime) take(digest string) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue := r.answers[digest]
	if len(queue) == 0 {
		return nil
	}
	if len(queue) > 1 {
		r.answers[digest] = queue[1:]
	}
	return queue[0]
}
