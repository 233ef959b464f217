package tools

import (
	"fmt"
	"slices"
	"sync"

	"github.com/flowfleet/flowfleet/runtimes"
)

// MaxImageBytes bounds the images of one result, taken together.
const MaxImageBytes = 5 << 20

// Images are the pictures in a tool's result. A model that cannot see gets a notice in place of each.
// It is safe for concurrent use, since a tool that has timed out may still be running.
type Images struct {
	mu    sync.Mutex
	parts runtimes.Content
	size  int
}

// Attach adds a PNG, JPEG, GIF or WebP image, and keeps data.
func (m *Images) Attach(mediaType string, data []byte) error {
	image := runtimes.Image(mediaType, data)
	if err := image.Check(); err != nil {
		return fmt.Errorf("the attachment %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.size+len(data) > MaxImageBytes {
		return fmt.Errorf("a result may have at most %d MiB of images", MaxImageBytes>>20)
	}
	m.parts, m.size = append(m.parts, image), m.size+len(data)
	return nil
}

// Parts returns the images attached so far.
func (m *Images) Parts() runtimes.Content {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.parts)
}
