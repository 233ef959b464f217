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
	for size := limit - limit/16; err == nil && len(data) > limit && size > 0; {
		fitted = new((*v).Clip(size))
		data, err = encoding.Marshal(fitted)
		size = size * (limit - limit/16) / max(len(data), limit) // escapes make text longer on the wire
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
	if p.Full {
		return false
	}
	// An item that cannot be encoded fails the reply as a whole, which is where it is reported.
	data, _ := p.encoding.Marshal(&item)
	if p.Full = len(data) > p.room && len(p.Items) > 0; p.Full {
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
