package jail

import (
	"slices"
	"strings"
	"sync"
)

// These bound what a program can make its supervisor report.
const (
	maxDenials     = 16
	maxDenialBytes = 256
)

// denials are the first few things that a program was refused, each once.
type denials struct {
	mu   sync.Mutex
	seen []string
}

func (d *denials) add(what string) {
	what = strings.ToValidUTF8(what[:min(len(what), maxDenialBytes)], "?")
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.seen) < maxDenials && !slices.Contains(d.seen, what) {
		d.seen = append(d.seen, what)
	}
}

func (d *denials) list() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.seen)
}
