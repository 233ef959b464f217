package tools

import "fmt"

const (
	// shellEndBytes is how much is kept of each end of a command's output.
	shellEndBytes = 4 << 20
	// maxShellOutputBytes is how much a command may print before it is taken for a runaway.
	maxShellOutputBytes = 64 << 20
)

// A shellOutput keeps the start and the end of what a command prints.
type shellOutput struct {
	kept  []byte
	total int
	// stop is called once there is too much.
	stop func()
}

func (o *shellOutput) Write(p []byte) (int, error) {
	// The middle is dropped only now and then, or each small write would move the whole end.
	if o.kept = append(o.kept, p...); len(o.kept) > 3*shellEndBytes {
		o.kept = append(o.kept[:shellEndBytes], o.tail()...)
	}
	if o.total += len(p); o.flooded() {
		o.stop()
	}
	return len(p), nil
}

func (o *shellOutput) flooded() bool { return o.total > maxShellOutputBytes }

func (o *shellOutput) tail() []byte { return o.kept[len(o.kept)-shellEndBytes:] }

func (o *shellOutput) String() string {
	if o.total <= 2*shellEndBytes {
		return string(o.kept)
	}
	return fmt.Sprintf("%s\n[%d bytes of output are left out]\n%s", o.kept[:shellEndBytes], o.total-2*shellEndBytes, o.tail())
}
