package tools

// A headBuffer keeps the first bytes written to it. It accepts the rest too, because a program
// must not fail halfway through its effect for having said too much.
type headBuffer struct {
	limit int
	data  []byte
}

func (b *headBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), b.limit-len(b.data))]...)
	return len(p), nil
}

func (b *headBuffer) String() string { return string(b.data) }

// A tailBuffer keeps the last bytes written to it, where a program says why it failed.
type tailBuffer struct {
	limit int
	data  []byte
	cut   bool
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	if extra := len(b.data) - b.limit; extra > 0 {
		b.data, b.cut = append(b.data[:0], b.data[runeStart(b.data, extra):]...), true
	}
	return len(p), nil
}

func (b *tailBuffer) String() string {
	if b.cut {
		return "…" + string(b.data)
	}
	return string(b.data)
}
