package bus

import "github.com/flowfleet/flowfleet/bus/codec"

// A Clipper can make a shorter copy of itself.
type Clipper[T any] interface {
	Clip(maxBytes int) T
}

// fit encodes v, clipped as little as will bring it within limit.
func fit[T Clipper[T]](encoding codec.Encoding, v *T, limit int) (fitted *T, data []byte, err error) {
	fitted = v
	data, err = encoding.Marshal(v)
	for size := limit; err == nil && len(data) > limit && size > 0; {
		size = size * 3 / 4
		fitted = new((*v).Clip(size))
		data, err = encoding.Marshal(fitted)
	}
	return fitted, data, err
}

// A Page collects as many items as fit in the reply to a call.
type Page[T Clipper[T]] struct {
	Items []T
	// Full means that an item was turned away.
	Full bool

	encoding codec.Encoding
	room     int
}

// NewPage returns an empty page for the reply to a call.
func NewPage[T Clipper[T]](call *Call) *Page[T] {
	return &Page[T]{encoding: call.Encoding, room: call.conn.maxBody()}
}

// Add reports whether the item was taken. The first always is, clipped if need be.
func (p *Page[T]) Add(item T) bool {
	// An item that cannot be encoded fails the reply as a whole, which is where it is reported.
	data, _ := p.encoding.Marshal(&item)
	if p.Full = p.Full || len(data) > p.room && len(p.Items) > 0; p.Full {
		return false
	}
	if len(data) > p.room {
		clipped, _, _ := fit(p.encoding, &item, p.room)
		item = *clipped
	}
	p.Items = append(p.Items, item)
	p.room -= len(data) + len(",")
	return true
}
