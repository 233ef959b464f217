package openaichat

import (
	"bytes"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

func (d *decoder) addFragment(f *fragment) (err error) {
	signed := f.ExtraContent.Kind() == '{'
	if f.ID == "" && f.Function.Name == "" && f.Function.Arguments == "" && !signed {
		return nil
	}
	c := f.continues(d.reply.Calls)
	if c == nil {
		index := len(d.reply.Calls)
		if f.Index != nil {
			index = *f.Index
		}
		if c, err = d.reply.StartCall(index, "", ""); err != nil {
			return err
		}
	}
	before := len(c.ID) + len(c.Name) + len(c.Opaque)
	if c.ID == "" {
		c.ID = string(f.ID)
	}
	if c.Name != f.Function.Name { // some servers repeat it in every fragment
		c.Name += f.Function.Name
	}
	if signed && c.Opaque == "" {
		c.Opaque = httpapi.ValidText(f.ExtraContent)
	}
	d.reply.Grew(len(c.ID) + len(c.Name) + len(c.Opaque) - before)
	if f.replaces(c) {
		c.Args = c.Args[:0]
	}
	d.reply.AddArgs(c, string(f.Function.Arguments))
	return nil
}

// replaces reports whether a fragment begins a call's arguments anew: after a lone {} that stood in
// for them, or to repeat them whole.
func (f *fragment) replaces(c *httpapi.Call) bool {
	args := string(f.Function.Arguments)
	return strings.HasPrefix(strings.TrimSpace(args), "{") && (string(c.Args) == "{}" || args == string(c.Args) && httpapi.IsObject(c.Args))
}

// continues returns the call that a fragment belongs to, or nil if it starts one. Neither the index
// nor the ID can be relied on alone: servers leave out either, or give every call the same one.
func (f *fragment) continues(calls []*httpapi.Call) *httpapi.Call {
	name := f.Function.Name
	for _, c := range slices.Backward(calls) {
		sameIndex := f.Index == nil || *f.Index == c.Index
		sameID := f.ID == "" || string(f.ID) == c.ID || c.ID == "" && name == ""
		if !sameIndex || !sameID {
			continue
		}
		if f.ID != "" && name == c.Name && f.replaces(c) {
			return c
		}
		// Now only the content can tell: after whole arguments, another name or another opening
		// brace is another call.
		another := name != c.Name || strings.HasPrefix(string(f.Function.Arguments), "{")
		if name != "" && c.Name != "" && another && bytes.HasSuffix(c.Args, []byte("}")) && httpapi.IsObject(c.Args) {
			return nil
		}
		return c
	}
	if f.ID == "" && name == "" && len(calls) > 0 {
		return calls[len(calls)-1] // bare arguments cannot start a call, whatever their index
	}
	return nil
}
