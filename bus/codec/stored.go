package codec

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"
)

// Pack encodes a value for the store, or for another process of the fleet: MessagePack maps keyed
// by the json tags, without the fields that are zero.
func Pack(v any) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, 1024))
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(out)
	enc.SetCustomStructTag("json")
	enc.SetOmitEmpty(true)
	enc.UseCompactInts(true)
	err := enc.Encode(v)
	return out.Bytes(), err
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
