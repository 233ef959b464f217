package gateway

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// maxSilence is well under the minute after which most proxies give up on a silent response.
const maxSilence = 10 * time.Second

// An eventStream writes server-sent events. It sends its headers late, so that until then an error
// can still have a status of its own. It must be closed before its handler returns.
type eventStream struct {
	w http.ResponseWriter

	mu     sync.Mutex
	timer  *time.Timer
	opened bool
	closed bool
}

// keepAlive breaks each long silence with a comment. It comes before the first write.
func (s *eventStream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(maxSilence, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.flush([]byte(": keep-alive"))
		}
	})
}

// send writes an event. An id of zero and an empty name are left out.
func (s *eventStream) send(id int, name string, v any) error {
	data, err := codec.JSON.Marshal(v)
	if err != nil {
		return flow.Errorf(flow.CodeInternal, "encode an event: %v", err)
	}
	frame := make([]byte, 0, len(data)+64)
	if id != 0 {
		frame = fmt.Appendf(frame, "id: %d\n", id)
	}
	if name != "" {
		frame = fmt.Appendf(frame, "event: %s\n", name)
	}
	s.write(append(append(frame, "data: "...), data...))
	return nil
}

func (s *eventStream) comment(text string) { s.write([]byte(": " + text)) }

func (s *eventStream) write(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush(frame)
}

func (s *eventStream) flush(frame []byte) {
	if !s.opened {
		s.opened = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	write(s.w, append(frame, "\n\n"...))
	_ = http.NewResponseController(s.w).Flush() // as for write
	if !s.closed {
		s.timer.Reset(maxSilence)
	}
}

// close stops the keep-alives, and reports whether the headers have been sent.
func (s *eventStream) close() (opened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.timer != nil {
		s.timer.Stop()
	}
	return s.opened
}
