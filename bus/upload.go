package bus

import (
	"context"
	"math/bits"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
)

// An upload's chunks are on <ref>.<offset>. Until a run uses it, an empty message on <ref>.reserved
// counts its whole size against its tenant, which bounds the chunks that are yet to come.
const (
	uploadPrefix = "_fleet.upload."
	reserved     = "reserved"
	// maxReservations bounds what it costs to add them up.
	maxReservations = 1024
)

// Uploads are what a tenant has sent ahead of its requests.
type Uploads struct {
	store  *Store
	prefix string
}

// Uploads returns a tenant's uploads.
func (s *Store) Uploads(tenant string) Uploads { return Uploads{s, uploadPrefix + tenant + "."} }

// chunkBytes is the size of every chunk but an upload's last. It fits in a message as base64.
func (u Uploads) chunkBytes() int {
	const most = 512 << 10
	return min(most, 1<<(bits.Len(uint(max(u.store.conn.maxBody()/4*3, 1)))-1))
}

func (u Uploads) chunkSubject(ref string, offset int) string {
	return u.prefix + ref + "." + strconv.Itoa(offset)
}

// Put stores a chunk, if the tenant's unused uploads then stay within quota. An empty chunk only
// asks how much to send.
func (u Uploads) Put(ctx context.Context, chunk flow.BlobChunk, quota int64) (flow.Blob, error) {
	whole := chunk.Ref == ""
	if whole {
		chunk.Ref = flow.RefOf(chunk.Data)
	}
	size, err := flow.RefSize(chunk.Ref)
	if err != nil {
		return flow.Blob{}, err
	}
	step := u.chunkBytes()
	want := min(step, size-chunk.Offset)
	switch {
	case chunk.Offset < 0 || chunk.Offset > size || chunk.Offset%step != 0:
		return flow.Blob{}, flow.Errorf(flow.CodeInvalidRequest, "offset must be a multiple of %d, within the blob", step)
	case !whole && len(chunk.Data) != 0 && len(chunk.Data) != want:
		return flow.Blob{}, flow.Errorf(flow.CodeInvalidRequest, "the chunk at offset %d must have %d bytes, not %d", chunk.Offset, want, len(chunk.Data))
	}
	err = u.reserve(ctx, chunk.Ref, size, quota)
	// So sending a chunk again renews it, and takes no more room.
	replacing := nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}
	for data := chunk.Data; len(data) > 0 && err == nil; {
		n := min(step, len(data))
		_, err = u.store.put(ctx, &write{Subject: u.chunkSubject(chunk.Ref, chunk.Offset), Data: data[:n], Header: replacing})
		data, chunk.Offset = data[n:], chunk.Offset+n
	}
	return flow.Blob{Ref: chunk.Ref, Next: chunk.Offset, Want: min(step, size-chunk.Offset)}, err
}

// reserve writes before it counts, so that uploads which race cannot pass the quota together.
func (u Uploads) reserve(ctx context.Context, ref string, size int, quota int64) error {
	if int64(size) > quota {
		return flow.Errorf(flow.CodeTooLarge, "the blob has %d bytes, and limits.upload_bytes is %d", size, quota)
	}
	subject := u.prefix + ref + "." + reserved
	if m, err := u.store.last(ctx, subject); m != nil || err != nil {
		return err
	}
	seq, err := u.store.put(ctx, &write{Subject: subject})
	if err != nil {
		return err
	}
	var total int64
	counted := map[string]bool{}
	for m, err := range u.store.scan(ctx, u.prefix+"*."+reserved, 0, seq) {
		if err != nil {
			return err
		}
		if size, _ := flow.RefSize(token(m.subject, 3)); !counted[m.subject] {
			total, counted[m.subject] = total+int64(size), true
		}
	}
	if total <= quota && len(counted) <= maxReservations {
		return nil
	}
	if err := u.store.purge(ctx, subject, seq); err != nil {
		return err
	}
	return flow.Errorf(flow.CodeQueueFull,
		"the uploads that no run has used may be %d, with %d bytes in all (limits.upload_bytes); use them, or wait for them to expire", maxReservations, quota)
}

// Release stops counting an upload against its tenant. It can still be used until it expires.
func (u Uploads) Release(ctx context.Context, ref string) error {
	m, err := u.store.last(ctx, u.prefix+ref+"."+reserved)
	if m == nil {
		return err
	}
	return u.store.purge(ctx, m.subject, m.seq)
}

// Page returns the chunk that a query asks for.
func (u Uploads) Page(ctx context.Context, q flow.BlobQuery) (flow.BlobPage, error) {
	size, err := flow.RefSize(q.Ref)
	if err != nil || size == 0 {
		return flow.BlobPage{}, err
	}
	data, err := u.store.immutable(ctx, u.chunkSubject(q.Ref, q.After))
	if err == nil && len(data) == 0 {
		err = flow.Errorf(flow.CodeUnknownBlob, "the upload %s has no chunk at offset %d: it was not sent, or has expired", q.Ref, q.After)
	}
	next := q.After + len(data)
	return flow.BlobPage{Data: data, Next: next, More: next < size}, err
}

// Get returns a whole upload, once it is seen to be what its ref says.
func (u Uploads) Get(ctx context.Context, ref string) (data []byte, err error) {
	for page := (flow.BlobPage{More: true}); page.More; data = append(data, page.Data...) {
		if page, err = u.Page(ctx, flow.BlobQuery{Ref: ref, After: len(data)}); err != nil {
			return nil, err
		}
		if size, _ := flow.RefSize(ref); data == nil {
			data = make([]byte, 0, size)
		}
	}
	if flow.RefOf(data) != ref {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "the chunks of the upload %s do not have that SHA-256; send them again", ref)
	}
	return data, nil
}

// shred overwrites an upload, unless it has been sent again for a run that is yet to come.
func (u Uploads) shred(ctx context.Context, ref string, until uint64) error {
	if m, err := u.store.last(ctx, u.prefix+ref+"."+reserved); m != nil || err != nil {
		return err
	}
	return u.store.shred(ctx, u.prefix+ref+".*", until, nil)
}

// ExpireUploads removes what any tenant uploaded longer ago than life.
func (s *Store) ExpireUploads(ctx context.Context, life time.Duration) error {
	oldest, err := s.next(ctx, uploadPrefix+">", 0)
	if oldest == nil {
		return err
	}
	horizon, _, err := s.horizon(ctx, life)
	if err != nil || oldest.seq > horizon {
		return err
	}
	return s.purge(ctx, uploadPrefix+">", horizon)
}
