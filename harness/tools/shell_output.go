package tools

import "fmt"

const (
	// shellEndBytes is how much is kept of each end of a command's output.
	shellEndBytes = 512 << 10
	// maxShellOutputBytes is how much a command may print before it is taken for a runaway.
	maxShellOutputBytes = 64 << 20
)

// A shellOutput keeps the start and the end of what a command prints.
type shellOutput struct {
	head  headBuffer
	tail  tailBuffer
	total int
	// stop is called once there is too much.
	stop func()
}

func newShellOutput(stop func()) *shellOutput {
	return &shellOutput{head: headBuffer{limit: shellEndBytes}, tail: tailBuffer{limit: shellEndBytes}, stop: stop}
}

func (o *shellOutput) Write(p []byte) (int, error) {
	inHead := min(len(p), max(0, shellEndBytes-o.total))
	_, _ = o.head.Write(p[:inHead]) // Neither can fail.
	_, _ = o.tail.Write(p[inHead:])
	if o.total += len(p); o.flooded() {
		o.stop()
	}
	return len(p), nil
}

func (o *shellOutput) flooded() bool { return o.total > maxShellOutputBytes }

func (o *shellOutput) String() string {
	if !o.tail.cut {
		return o.head.String() + o.tail.String()
	}
	return fmt.Sprintf("%s\n[%d bytes of output are left out]\n%s", o.head.data, o.total-len(o.head.data)-len(o.tail.data), o.tail.data)
}
