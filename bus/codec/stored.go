package codec

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// maxPooledBytes keeps one large value from pinning its buffer.
const maxPooledBytes = 64 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(b *bytes.Buffer) {
	if b.Reset(); b.Cap() <= maxPooledBytes {
		buffers.Put(b)
	}
}

// Pack encodes a value for the store, or for another process of the fleet: MessagePack maps keyed
// by the json tags, in which a missing field is zero.
func Pack(v any) ([]byte, error) {
	out := buffers.Get().(*bytes.Buffer)
	defer release(out)
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(out)
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	err := pack(enc, reflect.ValueOf(v))
	return bytes.Clone(out.Bytes()), err
}

// Unpack decodes what [Pack] wrote.
func Unpack(data []byte, v any) error {
	if err := scan(data); err != nil {
		return err
	}
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data))
	dec.SetCustomStructTag("json")
	return dec.Decode(v)
}
