package workspace

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	// ChunkBytes is the size of all of a file's chunks but the last.
	ChunkBytes = 240 << 10
	// packBytes lets a pack fit in one message of the usual size.
	packBytes = 4 * ChunkBytes
	// packsKept is how many a reader remembers.
	packsKept = 16
)

type hash = [sha256.Size]byte

// A Chunk is a piece of a file. Content that a tree already has is not stored again, so a copy, a
// rename or an append costs little.
type Chunk struct {
	Hash   hash  `msgpack:"hash"`
	Size   int   `msgpack:"size"`
	Pack   *Pack `msgpack:"pack"`
	Offset int   `msgpack:"offset"`
}

// A Pack is a blob of many chunks, since each write to the store costs a sync however small it is.
type Pack struct {
	Ref string `msgpack:"ref,intern"`
}

// A keeper does something with a chunk's data, and says where it is stored.
type keeper func(Chunk, []byte) (Chunk, error)

func keepNothing(chunk Chunk, _ []byte) (Chunk, error) { return chunk, nil }

// A splitter cuts files into chunks.
type splitter struct {
	keep keeper
	buf  *bufio.Reader
}

// fill gives a file's entry its content.
func (s *splitter) fill(ctx context.Context, entry *Entry, content io.Reader) error {
	if s.buf == nil {
		s.buf = bufio.NewReaderSize(nil, ChunkBytes)
	}
	for s.buf.Reset(content); ctx.Err() == nil; {
		data, err := s.buf.Peek(ChunkBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(data) == 0 {
			return nil
		}
		chunk, err := s.keep(Chunk{Hash: sha256.Sum256(data), Size: len(data)}, data)
		if err != nil {
			return err
		}
		entry.Chunks, entry.Size = append(entry.Chunks, chunk), entry.Size+int64(len(data))
		_, _ = s.buf.Discard(len(data)) // They are in the buffer.
	}
	return ctx.Err()
}

// A packer stores the new content of one commit.
type packer struct {
	splitter
	tree  *Tree
	added map[hash]Chunk
	// pack is shared by the chunks in data, and filled in when that is stored.
	pack *Pack
	data []byte
}

func (t *Tree) packer(ctx context.Context) *packer {
	if t.stored == nil {
		t.stored = map[hash]Chunk{}
		for _, entry := range t.entries {
			for _, chunk := range entry.Chunks {
				t.stored[chunk.Hash] = chunk
			}
		}
	}
	p := &packer{tree: t, added: map[hash]Chunk{}, pack: new(Pack)}
	p.keep = func(chunk Chunk, data []byte) (Chunk, error) { return p.add(ctx, chunk, data) }
	return p
}

func (p *packer) add(ctx context.Context, chunk Chunk, data []byte) (Chunk, error) {
	if known := cmp.Or(p.tree.stored[chunk.Hash], p.added[chunk.Hash]); known.Pack != nil {
		return known, nil
	}
	if len(p.data)+len(data) > packBytes {
		if err := p.flush(ctx); err != nil {
			return Chunk{}, err
		}
	}
	chunk.Pack, chunk.Offset = p.pack, len(p.data)
	p.data, p.added[chunk.Hash] = append(p.data, data...), chunk
	return chunk, nil
}

func (p *packer) flush(ctx context.Context) (err error) {
	if len(p.data) > 0 {
		p.pack.Ref, err = p.tree.blobs.Put(ctx, p.data)
		p.pack, p.data = new(Pack), nil
	}
	return err
}

// A Reader fetches chunks. Given files in the order of [SortForReading], it fetches each pack about once.
type Reader struct {
	blobs Blobs
	// recent has the latest pack last.
	recent []fetched
}

type fetched struct {
	ref  string
	data []byte
}

// Reader returns a reader of the tree's content, for one goroutine.
func (t *Tree) Reader() *Reader { return &Reader{blobs: t.blobs} }

// Read returns a chunk's data, which the caller must not change.
func (r *Reader) Read(ctx context.Context, chunk Chunk) ([]byte, error) {
	p := fetched{ref: chunk.Pack.Ref}
	if i := slices.IndexFunc(r.recent, func(kept fetched) bool { return kept.ref == p.ref }); i >= 0 {
		p = r.recent[i]
		r.recent = slices.Delete(r.recent, i, i+1)
	} else {
		var err error
		if p.data, err = r.blobs.Get(ctx, p.ref); err != nil {
			return nil, err
		}
		r.recent = slices.Delete(r.recent, 0, len(r.recent)/packsKept)
	}
	r.recent = append(r.recent, p)
	if chunk.Offset+chunk.Size > len(p.data) {
		return nil, errors.New("the workspace's stored content is damaged")
	}
	return p.data[chunk.Offset:][:chunk.Size], nil
}

// SortForReading puts entries in the order of their packs. Those with no content come first, and a
// directory before what is in it.
func SortForReading(entries []*Entry) {
	firstPack := func(e *Entry) string {
		if len(e.Chunks) == 0 {
			return ""
		}
		return e.Chunks[0].Pack.Ref
	}
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(strings.Compare(firstPack(a), firstPack(b)), strings.Compare(a.Path, b.Path))
	})
}
