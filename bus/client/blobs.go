package client

import (
	"context"
	"io"
	"slices"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// PutBlob uploads what r holds, and returns the ref by which an input part or a file can name it.
// An upload lasts for an hour at most; a run keeps a copy of its own.
func (c *Client) PutBlob(ctx context.Context, r io.Reader) (ref string, err error) {
	data, err := io.ReadAll(io.LimitReader(r, flow.MaxBlobBytes+1))
	if err != nil {
		return "", err
	}
	return c.upload(ctx, data)
}

func (c *Client) upload(ctx context.Context, data []byte) (ref string, err error) {
	if len(data) > flow.MaxBlobBytes {
		return "", flow.Errorf(flow.CodeTooLarge, "a blob may have at most %d bytes", flow.MaxBlobBytes)
	}
	// The first chunk is empty, and its answer says how much to send.
	for chunk := (flow.BlobChunk{Ref: flow.RefOf(data)}); ; {
		blob, err := call[flow.Blob](ctx, c, flow.VerbBlobPut, chunk)
		if err != nil {
			return "", err
		}
		if blob.Want == 0 {
			return blob.Ref, nil
		}
		chunk.Offset, chunk.Data = blob.Next, data[blob.Next:][:blob.Want]
	}
}

// GetBlob writes an upload to w.
func (c *Client) GetBlob(ctx context.Context, ref string, w io.Writer) error {
	for query := (flow.BlobQuery{Ref: ref}); ; {
		page, err := call[flow.BlobPage](ctx, c, flow.VerbBlobGet, query)
		if err != nil {
			return err
		}
		if _, err := w.Write(page.Data); err != nil || !page.More {
			return err
		}
		query.After = page.Next
	}
}

// A bulk is a part or a file of a request, which can be uploaded and replaced by its ref.
type bulk struct {
	size    int
	data    func() []byte
	replace func(ref string)
}

// byReference uploads the largest parts and files of a request until the rest fits in a message.
// It changes nothing that req shares with the caller.
func (c *Client) byReference(ctx context.Context, req *flow.Request) error {
	const (
		headerRoom = 4 << 10
		// worstEscape is how many bytes one byte of text can take in JSON.
		worstEscape = 6
		// smallest is about what a ref takes.
		smallest = 128
	)
	room := int(c.nc.MaxPayload()) - headerRoom
	if err := c.inputByReference(ctx, req, room); err != nil {
		return err
	}
	if inlineBytes(req)*worstEscape < room/2 {
		return nil
	}
	bulks := detachBulks(req)
	slices.SortStableFunc(bulks, func(a, b bulk) int { return b.size - a.size })
	excess := 0
	for _, b := range bulks {
		if excess <= 0 {
			if excess = inlineBytes(req) - room; excess <= 0 {
				encoded, err := c.encoding.Marshal(req)
				if excess = len(encoded) - room; err != nil || excess <= 0 {
					return err
				}
			}
		}
		if b.size < smallest {
			break // and the request is refused for its size
		}
		ref, err := c.upload(ctx, b.data())
		if err != nil {
			return err
		}
		b.replace(ref)
		excess -= b.size
	}
	return nil
}

// inputByReference uploads a long conversation in one piece. Part by part, it would take hundreds of uploads.
func (c *Client) inputByReference(ctx context.Context, req *flow.Request, room int) error {
	const (
		worthAnUpload = 64 << 10
		framing       = 32
	)
	scattered := 0
	for _, message := range req.Input {
		for _, part := range message.Content {
			if size := len(part.Text) + len(part.Data); size < worthAnUpload {
				scattered += framing + size
			}
		}
		for _, call := range message.ToolCalls {
			scattered += framing + len(call.Args)
		}
	}
	if scattered < room/2 || req.Input.HasBlob() {
		return nil
	}
	data, err := codec.JSON.Marshal(req.Input)
	if err != nil {
		return err
	}
	req.Input = nil
	req.InputRef, err = c.upload(ctx, data)
	return err
}

func inlineBytes(req *flow.Request) (n int) {
	for _, message := range req.Input {
		for _, part := range message.Content {
			n += len(part.Text) + len(part.Data)
		}
	}
	for _, file := range req.Files {
		n += len(file.Data)
	}
	return n
}

// detachBulks gives req its own lists of parts and files, and returns their members.
func detachBulks(req *flow.Request) (bulks []bulk) {
	req.Input, req.Files = req.Input.Clone(), slices.Clone(req.Files)
	for part := range req.Input.Parts() {
		bulks = append(bulks, bulk{len(part.Text) + len(part.Data), part.Bytes, func(ref string) {
			*part = runtimes.Part{Type: runtimes.PartBlob, Ref: ref, MediaType: part.MediaType}
		}})
	}
	for i := range req.Files {
		file := &req.Files[i]
		bulks = append(bulks, bulk{len(file.Data), func() []byte { return file.Data }, func(ref string) { file.Data, file.Ref = nil, ref }})
	}
	return bulks
}
