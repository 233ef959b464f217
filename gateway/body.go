package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	// maxBodyBytes leaves room for 32 MiB of images in base64.
	maxBodyBytes = 48 << 20
	// Bodies above smallBodyBytes take turns, so that those being read come to at most
	// maxReadingBytes. Small ones never wait, or a slow upload could hold up an approval.
	smallBodyBytes, maxReadingBytes = 64 << 10, 4 * maxBodyBytes
	// A body has this long to get its turn, and then to arrive.
	readTimeout = 2 * time.Minute
)

var (
	errTooLarge = flow.Errorf(flow.CodeTooLarge, "the body has more than %d MiB", maxBodyBytes>>20)
	errNoTurn   = flow.Errorf(flow.CodeUnavailable, "the gateway is reading too many large bodies")
)

// decode reads the body into v, and returns its bytes.
func (c *call) decode(v any) ([]byte, error) {
	if c.r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	source := http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes)
	body, err := c.read(io.LimitReader(source, smallBodyBytes+1))
	if err != nil {
		return nil, err
	}
	if len(body) > smallBodyBytes {
		size := cmp.Or(max(c.r.ContentLength, 0), maxBodyBytes)
		waiting, stop := context.WithTimeout(c.ctx, readTimeout)
		defer stop()
		if c.reading.Acquire(waiting, size) != nil {
			return nil, cmp.Or[error](c.ctx.Err(), errNoTurn)
		}
		defer c.reading.Release(size)
		if body, err = c.read(io.MultiReader(bytes.NewReader(body), source)); err != nil {
			return nil, err
		}
	}
	if err := codec.JSON.UnmarshalStrict(body, v); errors.Is(err, codec.ErrTooManyValues) {
		return nil, flow.Errorf(flow.CodeTooLarge, "%v", err)
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "%v", err)
	}
	return body, nil
}

func (c *call) read(source io.Reader) ([]byte, error) {
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // a broken connection fails the read too
	body, err := io.ReadAll(source)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "read the body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}
