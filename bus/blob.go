package bus

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// piecesAtOnce keeps the link busy, yet never puts more than a few MiB ahead of a journal's append.
const piecesAtOnce = 4

// A blob's ref is <session hash>.[<owner>_]<SHA-256>-<size>-<size of a piece>, the last because the
// server's limit can change. A blob that a submit wrote has that run as its owner, so that a delete
// which races with the submit knows to spare it.
var blobRef = regexp.MustCompile(`^[0-9a-f]{32}\.(?:[0-9a-f]{32}_)?([0-9a-f]{64}-([0-9]{1,10}))-([1-9][0-9]{0,9})$`)

func ownerMark(runID string) string { return digest([]byte(runID)) + "_" }

// Blobs are the large values of a session. They last as long as it does.
type Blobs struct {
	store   *Store
	session SessionKey
}

// Blobs returns the blobs of a tenant's session.
func (s *Store) Blobs(tenant, session string) Blobs { return Blobs{s, KeyOf(tenant, session)} }

// Put stores data, unless the session has it already.
func (b Blobs) Put(ctx context.Context, data []byte) (ref string, err error) {
	ref, pieces := b.cut("", data)
	if has, err := b.has(ctx, ref, len(pieces)); has || err != nil {
		return ref, err
	}
	return ref, b.write(ctx, ref, pieces)
}

// Attach stores a file of a run that is about to be admitted.
func (b Blobs) Attach(ctx context.Context, runID string, data []byte) (ref string, err error) {
	ref, pieces := b.cut(ownerMark(runID), data)
	return ref, b.write(ctx, ref, pieces)
}

// Get returns a blob of any of the tenant's sessions.
func (b Blobs) Get(ctx context.Context, ref string) ([]byte, error) {
	match := blobRef.FindStringSubmatch(ref)
	if match == nil {
		return nil, flow.Errorf(flow.CodeUnknownBlob, "%.200q is not the ref of a blob", ref)
	}
	size, _ := strconv.Atoi(match[2])
	piece, _ := strconv.Atoi(match[3])
	return b.store.join(ctx, b.subject(ref), (size+piece-1)/piece)
}

// UploadOf returns the ref that a session's blob would have as an upload, or "".
func UploadOf(ref string) string {
	if match := blobRef.FindStringSubmatch(ref); match != nil {
		return match[1]
	}
	return ""
}

func (b Blobs) subject(ref string) string { return blobPrefix + b.session.tenant + "." + ref }

func (b Blobs) cut(owner string, data []byte) (ref string, pieces [][]byte) {
	size := b.store.conn.maxBody()
	return b.session.hash + "." + owner + flow.RefOf(data) + "-" + strconv.Itoa(size), slices.Collect(slices.Chunk(data, size))
}

// has reports whether a blob is stored and will stay. One that is older than the journal, or whose
// session is being erased, is left from an earlier life of the session and about to go.
func (b Blobs) has(ctx context.Context, ref string, pieces int) (bool, error) {
	first := pieceSubject(b.subject(ref), 0)
	if m, err := b.store.last(ctx, first); m == nil || pieces == 0 {
		return false, err
	}
	if erasing, err := b.store.last(ctx, b.session.subject(erasePrefix)); erasing != nil || err != nil {
		return false, err
	}
	born, err := b.store.next(ctx, b.session.subject(logPrefix), 0)
	if born == nil {
		return false, err
	}
	m, err := b.store.next(ctx, first, born.seq)
	return m != nil, err
}

// write stores the first piece last, so that it stands for all.
func (b Blobs) write(ctx context.Context, ref string, pieces [][]byte) error {
	put := func(ctx context.Context, i int) error {
		_, err := b.store.put(ctx, &write{Subject: pieceSubject(b.subject(ref), i), Data: pieces[i]})
		return err
	}
	err := each(ctx, len(pieces)-1, piecesAtOnce, func(ctx context.Context, i int) error { return put(ctx, i+1) })
	if err != nil || len(pieces) == 0 {
		return err
	}
	return put(ctx, 0)
}

func (s *Store) join(ctx context.Context, subject string, n int) ([]byte, error) {
	pieces := make([][]byte, n)
	err := each(ctx, n, piecesAtOnce, func(ctx context.Context, i int) (err error) {
		if pieces[i], err = s.immutable(ctx, pieceSubject(subject, i)); err == nil && pieces[i] == nil {
			return flow.Errorf(flow.CodeUnknownBlob, "piece %d of the blob %s is not stored: its session was erased, or has expired",
				i, strings.TrimPrefix(subject, blobPrefix))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return bytes.Join(pieces, nil), nil
}

func pieceSubject(name string, i int) string { return name + "." + strconv.Itoa(i) }
