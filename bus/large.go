package bus

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// piecesHeader marks a message whose body is only the subject under which its value is stored.
const piecesHeader = "Fleet-Pieces"

// headerRoom is kept free in every message, since NATS counts headers against its limit.
const headerRoom = 4 << 10

// maxBody returns the most that one message can carry.
func (c *Conn) maxBody() int {
	const unknown = 1 << 20 // NATS's default
	limit := int(c.nc.MaxPayload())
	if limit == 0 {
		limit = unknown
	}
	return limit - headerRoom
}

// fill makes v the body of w. A value too large for one message is first stored as a blob, so that
// no run fails on the size of something that it has already paid for.
func (s *Store) fill(ctx context.Context, w *write, session SessionKey, v any) (err error) {
	if w.Data, err = codec.Pack(v); err != nil || len(w.Data) <= s.conn.maxBody() {
		return err
	}
	var owner string
	if strings.HasPrefix(w.Subject, runPrefix) {
		owner = ownerMark(token(w.Subject, 3))
	}
	blobs := Blobs{s, session}
	ref, pieces := blobs.cut(owner, w.Data)
	w.Data, w.Pieces = []byte(blobs.subject(ref)), len(pieces)
	return blobs.write(ctx, ref, pieces)
}

// unpack decodes a stored message, fetching its pieces if it has any.
func (s *Store) unpack(ctx context.Context, m *message, v any) (err error) {
	data := m.data
	if m.pieces > 0 {
		data, err = s.recall(ctx, string(m.data), m.pieces)
	}
	if err == nil {
		err = codec.Unpack(data, v)
	}
	if err != nil {
		return fmt.Errorf("decode message %d of the store: %w", m.seq, err)
	}
	return nil
}

// Discard removes the blobs that were written for a run whose id turned out to be taken by stored.
func (a *Admission) Discard(ctx context.Context, stored *flow.Run) error {
	var names []string
	if a.record.Pieces > 0 {
		names = append(names, string(a.record.Data))
	}
	kept := map[string]bool{"": true}
	for _, file := range stored.Request.Files {
		kept[file.Ref] = true
	}
	for _, file := range a.run.Request.Files {
		if !kept[file.Ref] {
			names = append(names, a.store.Blobs(a.run.Tenant, a.run.Session).subject(file.Ref))
		}
	}
	return each(ctx, len(names), removalsAtOnce, func(ctx context.Context, i int) error {
		// The first piece was written last.
		m, err := a.store.last(ctx, pieceSubject(names[i], 0))
		if m == nil {
			return err
		}
		return a.store.purge(ctx, names[i]+".*", m.seq)
	})
}

// recent holds large values for a moment. A long answer is served a page at a time, and fetching
// all of it for each page would be quadratic.
type recent struct {
	mu     sync.Mutex
	values map[string][]byte
	bytes  int
}

func (s *Store) recall(ctx context.Context, subject string, pieces int) ([]byte, error) {
	const maxBytes, life = 128 << 20, 5 * time.Second
	r := &s.recent
	r.mu.Lock()
	data := r.values[subject]
	r.mu.Unlock()
	if data != nil {
		return data, nil
	}
	data, err := s.join(ctx, subject, pieces)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.values[subject] != nil || r.bytes+len(data) > maxBytes {
		return data, err
	}
	if r.values == nil {
		r.values = map[string][]byte{}
	}
	r.values[subject], r.bytes = data, r.bytes+len(data)
	time.AfterFunc(life, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bytes -= len(r.values[subject])
		delete(r.values, subject)
	})
	return data, nil
}
