package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/flowfleet/flowfleet/bus/codec"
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

// fill makes v the body of w. A value too large for one message is first stored in pieces, so that
// no run fails on the size of something that it has already paid for.
func (s *Store) fill(ctx context.Context, w *write, session SessionKey, v any) (err error) {
	if w.data, err = codec.Pack(v); err != nil || len(w.data) <= s.conn.maxBody() {
		return err
	}
	// The size of a piece is in the name, because the server's limit can change.
	size := s.conn.maxBody()
	name := session.subject(blobPrefix) + "." + digest(w.data) + "-" + strconv.Itoa(size)
	for piece := range slices.Chunk(w.data, size) {
		subject := pieceSubject(name, w.pieces)
		_, err := s.put(ctx, &write{subject: subject, data: piece, fence: subject})
		if err != nil && !errors.Is(err, ErrFenced) { // the same name means the same bytes
			return err
		}
		w.pieces++
	}
	w.data = []byte(name)
	return nil
}

// unpack decodes a stored message, fetching its pieces if it has any.
func (s *Store) unpack(ctx context.Context, m *message, v any) error {
	data := m.data
	if m.pieces > 0 {
		data = nil
	}
	for i := range m.pieces {
		piece, err := s.last(ctx, pieceSubject(string(m.data), i))
		if err != nil {
			return err
		}
		if piece == nil {
			return fmt.Errorf("message %d of the store lacks piece %d", m.seq, i)
		}
		data = append(data, piece.data...)
	}
	if err := codec.Unpack(data, v); err != nil {
		return fmt.Errorf("decode message %d of the store: %w", m.seq, err)
	}
	return nil
}

func pieceSubject(name string, i int) string { return name + "." + strconv.Itoa(i) }
