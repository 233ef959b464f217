package bus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

// Blobs holds the large values of one session, by their content. It is safe for concurrent use.
type Blobs struct {
	store   *Store
	session SessionKey
}

// Blobs returns the blobs of a tenant's session.
func (s *Store) Blobs(tenant, session string) *Blobs { return &Blobs{s, KeyOf(tenant, session)} }

// A ref is the session's hash, the content's, the size of a piece and the number of pieces.
var blobRef = regexp.MustCompile(`^([0-9a-f]{32}\.[0-9a-f]{32}-[0-9]{1,10})-([0-9]{1,6})$`)

// Put stores data, and returns the name by which any of the tenant's runs can read it.
func (b *Blobs) Put(ctx context.Context, data []byte) (ref string, err error) {
	name, pieces, err := b.store.putPieces(ctx, b.session, data)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(name, blobPrefix+b.session.tenant+".") + "-" + strconv.Itoa(pieces), nil
}

// Get reads a blob.
func (b *Blobs) Get(ctx context.Context, ref string) ([]byte, error) {
	parts := blobRef.FindStringSubmatch(ref)
	if parts == nil {
		return nil, fmt.Errorf("%.128q is not the name of a blob", ref)
	}
	pieces, _ := strconv.Atoi(parts[2])
	return b.store.getPieces(ctx, blobPrefix+b.session.tenant+"."+parts[1], pieces)
}

// fill makes v the body of w. A value too large for one message is first stored in pieces, so that
// no run fails on the size of something that it has already paid for.
func (s *Store) fill(ctx context.Context, w *write, session SessionKey, v any) (err error) {
	if w.data, err = codec.Pack(v); err != nil || len(w.data) <= s.conn.maxBody() {
		return err
	}
	name, pieces, err := s.putPieces(ctx, session, w.data)
	w.data, w.pieces = []byte(name), pieces
	return err
}

// unpack decodes a stored message, fetching its pieces if it has any.
func (s *Store) unpack(ctx context.Context, m *message, v any) (err error) {
	data := m.data
	if m.pieces > 0 {
		data, err = s.getPieces(ctx, string(m.data), m.pieces)
	}
	if err == nil {
		err = codec.Unpack(data, v)
	}
	if err != nil {
		return fmt.Errorf("decode message %d of the store: %w", m.seq, err)
	}
	return nil
}

func (s *Store) putPieces(ctx context.Context, session SessionKey, data []byte) (name string, pieces int, err error) {
	// The size of a piece is in the name, because the server's limit can change.
	size := s.conn.maxBody()
	name = session.subject(blobPrefix) + "." + digest(data) + "-" + strconv.Itoa(size)
	for piece := range slices.Chunk(data, size) {
		subject := pieceSubject(name, pieces)
		_, err := s.put(ctx, &write{subject: subject, data: piece, fence: subject})
		if err != nil && !errors.Is(err, ErrFenced) { // the same name means the same bytes
			return "", 0, err
		}
		pieces++
	}
	return name, pieces, nil
}

func (s *Store) getPieces(ctx context.Context, name string, pieces int) (data []byte, err error) {
	for i := range pieces {
		piece, err := s.last(ctx, pieceSubject(name, i))
		if err != nil {
			return nil, err
		}
		if piece == nil {
			return nil, fmt.Errorf("the store lacks piece %d of a blob", i)
		}
		data = append(data, piece.data...)
	}
	return data, nil
}

func pieceSubject(name string, i int) string { return name + "." + strconv.Itoa(i) }
