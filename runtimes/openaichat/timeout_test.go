package openaichat

import (
	"context"
	"io"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A slowServer sends a frame each minute of virtual time, and then holds the stream open.
type slowServer []string

func (frames slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if frames == nil {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		for _, frame := range frames {
			select {
			case <-time.After(time.Minute):
				_, _ = io.WriteString(w, frame)
			case <-ctx.Done():
			}
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: r}, nil
}

func TestTimeoutMeasuresProgress(t *testing.T) {
	const timeout, trailerWait, drainWait = 90 * time.Second, 5 * time.Second, 100 * time.Millisecond
	for name, tt := range map[string]struct {
		server   slowServer
		takes    time.Duration
		timesOut bool
	}{
		"no response":          {nil, timeout, true},
		"stalls midway":        {slowServer{say("a")}, time.Minute + timeout, true},
		"only keep-alives":     {slices.Repeat(slowServer{": wait\n\n" + say("")}, 9), timeout, true},
		"open after DONE":      {slowServer{say("a"), deltaEvent(`"reasoning":"b"`), piece(0, "a", "f", "{}"), calledStop}, 4*time.Minute + drainWait, false},
		"open with no trailer": {slowServer{say("a") + finish("stop")}, time.Minute + trailerWait, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rt := newRuntime(t, Config{BaseURL: "http://slow.test", Timeout: timeout, Client: &http.Client{Transport: tt.server}})
				start := time.Now()
				if err := invoke(t, rt); tt.timesOut {
					wantFailure(t, err, runtimes.ProviderUnavailable, retry, "no progress for 1m30s")
				} else if err != nil {
					t.Error(err)
				}
				if took := time.Since(start); took != tt.takes {
					t.Errorf("took %s, want %s", took, tt.takes)
				}
			})
		})
	}
}
