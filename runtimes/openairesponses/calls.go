package openairesponses

import (
	"cmp"
	"slices"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

func (d *decoder) startCall(index *int, it *item) (*httpapi.Call, error) {
	d.itemIDs = append(d.itemIDs, it.ID)
	d.reply.Grew(len(it.ID))
	return d.reply.StartCall(*cmp.Or(index, new(-1)), string(it.CallID), it.Name)
}

// find returns the latest call with one of the IDs, or else with the index, or nil.
func (d *decoder) find(index *int, ids ...string) *httpapi.Call {
	for i, c := range slices.Backward(d.reply.Calls) {
		if slices.ContainsFunc(ids, func(id string) bool { return id != "" && (id == c.ID || id == d.itemIDs[i]) }) {
			return c
		}
	}
	for _, c := range slices.Backward(d.reply.Calls) {
		if index != nil && *index == c.Index {
			return c
		}
	}
	return nil
}

func (d *decoder) addArguments(e *event) error {
	c := d.find(e.OutputIndex, e.ItemID)
	if c == nil {
		return httpapi.Garbled("arguments came for no tool call")
	}
	d.reply.AddArgs(c, string(e.Delta))
	d.settle(c, &item{Arguments: e.Arguments})
	return nil
}

func (d *decoder) endCall(index *int, it *item) error {
	c := d.find(index, it.ID, string(it.CallID))
	if c == nil || c.ID != "" && it.CallID != "" && c.ID != string(it.CallID) {
		return d.addCall(index, it)
	}
	d.settle(c, it)
	return nil
}

func (d *decoder) addCall(index *int, it *item) error {
	c, err := d.startCall(index, it)
	if err == nil {
		d.settle(c, it)
	}
	return err
}

// settle takes a server's last word on a call over its deltas.
func (d *decoder) settle(c *httpapi.Call, it *item) {
	if c.ID != "" && it.CallID != "" && c.ID != string(it.CallID) {
		return
	}
	before := len(c.ID) + len(c.Name)
	c.ID, c.Name = cmp.Or(c.ID, string(it.CallID)), cmp.Or(c.Name, it.Name)
	d.reply.Grew(len(c.ID) + len(c.Name) - before)
	switch args := string(it.Arguments); {
	case len(c.Args) == 0:
		d.reply.AddArgs(c, args)
	case args != "" && args != string(c.Args):
		c.Args = []byte(args)
		d.reply.Grew(len(args))
	}
}
