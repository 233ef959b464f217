package flow

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"github.com/flowfleet/flowfleet/runtimes"
)

// MaxBlobBytes is the size of the largest upload.
const MaxBlobBytes = 256 << 20

// A BlobChunk is part of an upload. One with no Ref is a whole upload.
type BlobChunk struct {
	Ref string `json:"ref,omitempty"`
	// Offset is 0, or the Next of the chunk before.
	Offset int    `json:"offset,omitzero"`
	Data   []byte `json:"data,omitempty"`
}

// A Blob says how an upload goes on. The chunk at Next must have Want bytes, which is 0 after the last.
type Blob struct {
	Ref  string `json:"ref"`
	Next int    `json:"next"`
	Want int    `json:"want"`
}

// A BlobQuery asks for an upload's bytes from 0, or from the Next of the page before.
type BlobQuery struct {
	Ref   string `json:"ref"`
	After int    `json:"after,omitzero"`
}

// A BlobPage holds a chunk of an upload.
type BlobPage struct {
	Data []byte `json:"data"`
	Next int    `json:"next"`
	More bool   `json:"more"`
}

// RefOf returns the ref of an upload: its SHA-256 and its size. Naming it by its content makes every
// chunk safe to send again, and lets a repeated request be known after its uploads have expired.
func RefOf(data []byte) string { return fmt.Sprintf("%x-%d", sha256.Sum256(data), len(data)) }

var refPattern = regexp.MustCompile(`^[0-9a-f]{64}-(0|[1-9][0-9]{0,17})$`)

// RefSize returns the size of the upload that a ref names. A ref that passes is fit for a subject.
func RefSize(ref string) (int, error) {
	match := refPattern.FindStringSubmatch(ref)
	if match == nil {
		return 0, Errorf(CodeInvalidRequest, "ref %.100q is not a SHA-256 in lower-case hex, a dash and a size in bytes", ref)
	}
	size, err := strconv.Atoi(match[1])
	if err != nil || size > MaxBlobBytes {
		return 0, Errorf(CodeTooLarge, "the blob has %s bytes, and the limit is %d", match[1], MaxBlobBytes)
	}
	return size, nil
}

// Parts yields every part of every message, to be read or changed in place.
func (in Input) Parts() iter.Seq[*runtimes.Part] {
	return func(yield func(*runtimes.Part) bool) {
		for _, message := range in {
			for i := range message.Content {
				if !yield(&message.Content[i]) {
					return
				}
			}
		}
	}
}

// HasBlob reports whether a part names an upload.
func (in Input) HasBlob() bool {
	for part := range in.Parts() {
		if part.Type == runtimes.PartBlob {
			return true
		}
	}
	return false
}

// Clone returns an input whose parts can be replaced without changing this one's.
func (in Input) Clone() Input {
	in = slices.Clone(in)
	for i := range in {
		in[i].Content = slices.Clone(in[i].Content)
	}
	return in
}
