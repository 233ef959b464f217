package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// scan checks that data is exactly one value, of bounded depth, that holds all it claims to.
// The decoder trusts declared lengths, so without this five bytes could exhaust memory.
func scan(data []byte) error {
	reader := bytes.NewReader(data)
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(reader)

	err := scanValue(dec, reader, 0)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends in the middle of a value")
	case err == nil && reader.Len() > 0:
		return fmt.Errorf("%d bytes follow the first value", reader.Len())
	}
	return err
}

func scanValue(dec *msgpack.Decoder, reader *bytes.Reader, depth int) error {
	code, err := dec.PeekCode()
	if err != nil {
		return err
	}
	var size int
	switch {
	case isArray(code) || isMap(code):
		return scanContainer(dec, reader, code, depth)
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		size, err = dec.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, size, err = dec.DecodeExtHeader()
	default:
		return dec.Skip()
	}
	if err != nil {
		return err
	}
	if size > reader.Len() {
		return io.ErrUnexpectedEOF
	}
	_, err = reader.Seek(int64(size), io.SeekCurrent)
	return err
}

func scanContainer(dec *msgpack.Decoder, reader *bytes.Reader, code byte, depth int) error {
	if depth == maxDepth {
		return ErrTooDeep
	}
	values, err := openContainer(dec, code)
	for ; err == nil && values > 0; values-- {
		err = scanValue(dec, reader, depth+1)
	}
	return err
}

// openContainer reads the header of an array or a map, and returns how many values follow, keys included.
func openContainer(dec *msgpack.Decoder, code byte) (int, error) {
	if isArray(code) {
		return dec.DecodeArrayLen()
	}
	pairs, err := dec.DecodeMapLen()
	return 2 * pairs, err
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}
