package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// A layer is the changes of one save, or of several in a row.
type layer struct {
	ref     string
	changes changes
	weight  int
}

// storedLayer is a layer's blob.
type storedLayer struct {
	// Below is the state to which the changes apply.
	Below   string   `msgpack:"below"`
	Entries []*Entry `msgpack:"entries"`
	Removed []string `msgpack:"removed"`
}

// weight is in proportion to the room that the changes take.
func (c changes) weight() int {
	weight := len(c)
	for _, entry := range c {
		if entry != nil {
			weight += len(entry.Chunks)
		}
	}
	return weight
}

func stateOf(layers []layer) string {
	if len(layers) == 0 {
		return ""
	}
	return layers[len(layers)-1].ref
}

// Load reads the names of a state's files, and none of their content.
func Load(ctx context.Context, blobs Blobs, state string) (*Tree, error) {
	t := &Tree{blobs: blobs, entries: map[string]*Entry{}}
	for state != "" {
		data, err := blobs.Get(ctx, state)
		if err != nil {
			return nil, err
		}
		var stored storedLayer
		if err := msgpack.Unmarshal(data, &stored); err != nil {
			return nil, fmt.Errorf("the workspace's list of files is damaged: %w", err)
		}
		changed := make(changes, len(stored.Entries)+len(stored.Removed))
		for _, entry := range stored.Entries {
			changed[entry.Path] = entry
		}
		for _, path := range stored.Removed {
			changed[path] = nil
		}
		t.layers, state = append(t.layers, layer{state, changed, changed.weight()}), stored.Below
	}
	slices.Reverse(t.layers)
	for _, l := range t.layers {
		t.apply(l.changes)
	}
	return t, nil
}

// push stores changes as the top layer, which swallows those that are not much larger than it. So a
// tree of n entries has about log n layers, and each change is written about that many times.
func (t *Tree) push(ctx context.Context, changed changes) error {
	top, below := layer{changes: changed, weight: changed.weight()}, t.layers
	for len(below) > 0 && below[len(below)-1].weight < 2*top.weight {
		merged := maps.Clone(below[len(below)-1].changes)
		maps.Copy(merged, top.changes)
		top, below = layer{changes: merged, weight: merged.weight()}, below[:len(below)-1]
	}
	stored := storedLayer{Below: stateOf(below)}
	for _, path := range slices.Sorted(maps.Keys(top.changes)) {
		if entry := top.changes[path]; entry != nil {
			stored.Entries = append(stored.Entries, entry)
		} else if len(below) > 0 {
			stored.Removed = append(stored.Removed, path)
		}
	}
	data, err := msgpack.Marshal(stored)
	if err != nil {
		return err
	}
	if top.ref, err = t.blobs.Put(ctx, data); err != nil {
		return err
	}
	t.layers = append(below, top) //nolint:gocritic // below is the start of t.layers.
	return nil
}
