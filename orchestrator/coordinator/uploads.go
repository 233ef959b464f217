package coordinator

import (
	"context"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

func (c *Coordinator) blobPut(ctx context.Context, call *bus.Call, chunk flow.BlobChunk) error {
	// An upload that will not fit is refused before its first chunk.
	size, _ := flow.RefSize(chunk.Ref)
	stored, err := c.intake.takeBytes(int64(len(chunk.Data)), int64(max(size-max(chunk.Offset, 0), len(chunk.Data))))
	if err != nil {
		return err
	}
	defer stored()
	blob, err := c.store.Uploads(call.Tenant).Put(ctx, chunk, c.registry().Storage.InForce().UploadBytes)
	if err == nil {
		call.Reply(blob)
	}
	return err
}

func (c *Coordinator) blobGet(ctx context.Context, call *bus.Call, q flow.BlobQuery) error {
	page, err := c.store.Uploads(call.Tenant).Page(ctx, q)
	if err == nil {
		call.Reply(page)
	}
	return err
}

// uploadsOf returns the distinct refs in a request, and the bytes that all their uses come to.
func uploadsOf(req *flow.Request, limits flow.Storage) (refs []string, bytes int64, err error) {
	if req.InputRef != "" {
		if len(req.Input) > 0 {
			return nil, 0, flow.Errorf(flow.CodeInvalidRequest, "input must be an empty list if there is an input_ref")
		}
		refs = append(refs, req.InputRef)
	}
	for part := range req.Input.Parts() {
		if part.Type == runtimes.PartBlob {
			refs = append(refs, part.Ref)
		}
	}
	inInput := len(refs)
	for _, file := range req.Files {
		if file.Ref != "" {
			refs = append(refs, file.Ref)
		}
	}
	for i, ref := range refs {
		size, err := flow.RefSize(ref)
		switch bytes += int64(size); {
		case err != nil:
			return nil, 0, err
		case i < inInput && bytes > limits.InputBytes:
			return nil, 0, flow.Errorf(flow.CodeTooLarge, "the input's blobs have more than limits.input_bytes, %d", limits.InputBytes)
		case bytes > max(limits.InputBytes, limits.UploadBytes):
			return nil, 0, flow.Errorf(flow.CodeTooLarge, "the request's blobs have more than limits.upload_bytes, %d", limits.UploadBytes)
		}
	}
	slices.Sort(refs)
	return slices.Compact(refs), bytes, nil
}

// admitLarge is admit for a request that names uploads. It refuses what it can before it reads them.
func (c *Coordinator) admitLarge(ctx context.Context, s *submission) error {
	if _, err := c.registry().Tenant(s.call.Tenant); err != nil {
		return err
	}
	earlier, err := c.store.Run(ctx, s.call.Tenant, s.request.RunID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		earlier, err = nil, c.takeRoom(ctx, s)
	}
	if err != nil {
		return err
	}
	select {
	case c.storage.large <- struct{}{}:
		defer func() { <-c.storage.large }()
	case <-ctx.Done():
		return flow.Errorf(flow.CodeQueueFull, "too many requests with uploads are being read")
	}
	uploads, inputRef := c.store.Uploads(s.call.Tenant), s.request.InputRef
	if s.request.InputRef = ""; inputRef != "" {
		s.request.Input, err = readInput(ctx, uploads, inputRef, earlier)
	} else {
		err = inline(ctx, uploads, s.request.Input, earlier)
	}
	if err != nil {
		return err
	}
	if earlier != nil {
		s.valid = true
		return s.conflict() // unless it turns out to be the same request
	}
	run, err := c.resolve(s)
	if err == nil {
		err = attach(ctx, c.store, run)
	}
	if err == nil {
		c.send(ctx, s, run)
	}
	return err
}

// release frees the quota of the uploads that have become a run's. If that fails, their expiry does it.
func (c *Coordinator) release(ctx context.Context, s *submission) {
	for _, ref := range s.uploads {
		if c.store.Uploads(s.call.Tenant).Release(ctx, ref) != nil {
			return
		}
	}
}

// readInput returns the input that an upload holds. earlier is as for [inline].
func readInput(ctx context.Context, uploads bus.Uploads, ref string, earlier *flow.Run) (input flow.Input, err error) {
	data, err := uploads.Get(ctx, ref)
	if flow.HasCode(err, flow.CodeUnknownBlob) && earlier != nil && slices.Contains(earlier.Uploads, ref) {
		return earlier.Request.Input, nil
	}
	if err != nil {
		return nil, err
	}
	if err := codec.JSON.UnmarshalStrict(data, &input); err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "input_ref: %v", err)
	}
	if input.HasBlob() {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "input_ref: an uploaded input cannot name other uploads")
	}
	return input, nil
}

// inline replaces the blobs in an input with their text or image. earlier, if not nil, is the run that
// has the request's id. What that was given need not be uploaded still.
func inline(ctx context.Context, uploads bus.Uploads, input flow.Input, earlier *flow.Run) error {
	given := map[string][]byte{}
	if earlier != nil {
		for part := range earlier.Request.Input.Parts() {
			data := part.Bytes()
			given[flow.RefOf(data)] = data
		}
	}
	for part := range input.Parts() {
		if part.Type != runtimes.PartBlob {
			continue
		}
		data, known := given[part.Ref]
		var err error
		if !known {
			data, err = uploads.Get(ctx, part.Ref)
		}
		if err == nil {
			*part, err = partOf(part, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func partOf(blob *runtimes.Part, data []byte) (runtimes.Part, error) {
	switch sniffed := http.DetectContentType(data); {
	case len(data) > 0 && blob.MediaType != "":
		return runtimes.Image(blob.MediaType, data), nil
	case utf8.Valid(data):
		return runtimes.Part{Type: runtimes.PartText, Text: string(data)}, nil
	case runtimes.IsImageType(sniffed):
		return runtimes.Image(sniffed, data), nil
	}
	return runtimes.Part{}, flow.Errorf(flow.CodeInvalidRequest, "the blob %s is neither text in UTF-8 nor a PNG, JPEG, GIF or WebP image", blob.Ref)
}

// attach copies the uploads that a run's files name into its session, and names the copies instead.
func attach(ctx context.Context, store *bus.Store, run *flow.Run) error {
	run.Request.Files = slices.Clone(run.Request.Files)
	copies := map[string]string{"": ""}
	for i, file := range run.Request.Files {
		if _, copied := copies[file.Ref]; !copied {
			data, err := store.Uploads(run.Tenant).Get(ctx, file.Ref)
			if err == nil {
				copies[file.Ref], err = store.Blobs(run.Tenant, run.Session).Attach(ctx, run.ID(), data)
			}
			if err != nil {
				return err
			}
		}
		run.Request.Files[i].Ref = copies[file.Ref]
	}
	return nil
}

// asked returns a run's request with its files named as its caller named them.
func asked(run *flow.Run) *flow.Request {
	req := run.Request
	req.Files = slices.Clone(req.Files)
	for i := range req.Files {
		req.Files[i].Ref = bus.UploadOf(req.Files[i].Ref)
	}
	return &req
}
