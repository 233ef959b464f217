package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// MaxListed is how many tools one server or service may offer.
	MaxListed = 1000
	// maxDescriptionBytes keeps one tool from filling every prompt.
	maxDescriptionBytes = 16 << 10
)

// A Listing is the tools that a server or a service offered at one time. Once shared, it never changes.
type Listing struct {
	// Err is why the server could not be asked. Any tools are those that it offered before.
	Err error
	// SetAside says, by name, why a tool is not offered to models.
	SetAside map[string]error

	entries entries
}

// Add lists a tool under the first of [Names], or sets it aside if it is unfit.
func (l *Listing) Add(tool Tool) {
	var plain string
	tool.Name, plain = Names(tool.Name)
	tool.Description = head(tool.Description, maxDescriptionBytes)
	e, err := newEntry(tool, runtimes.CompileRemoteSchema)
	if _, taken := l.entries.find(tool.Name); taken || l.SetAside[tool.Name] != nil {
		err = errors.New("is listed twice")
	}
	if err != nil {
		l.Refuse(tool.Name, err)
		return
	}
	e.plain = plain
	l.entries, _ = l.entries.insert(e)
}

// Refuse sets a tool aside.
func (l *Listing) Refuse(name string, why error) {
	name, _ = Names(name)
	if i, listed := l.entries.find(name); listed {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	if l.SetAside == nil {
		l.SetAside = map[string]error{}
	}
	l.SetAside[name] = errors.New(reason(why))
}

// Has reports whether a tool is listed under either of its [Names].
func (l *Listing) Has(name string) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool { return e.Name == name || e.plain == name })
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Names returns the name by which models know a tool, which every provider accepts, and its plain
// name, with _ for each odd character. A config may use either. They differ only for a name that
// is odd or long, when the first ends in a hash: so it depends on no other tool, and no worker.
func Names(original string) (safe, plain string) {
	if flow.CheckName(original) == nil {
		return original, original
	}
	sum := sha256.Sum256([]byte(original))
	suffix := fmt.Sprintf("_%x", sum[:4])
	plain = unsafeInName.ReplaceAllString(original, "_")
	return head(plain, flow.MaxNameBytes-len(suffix)) + suffix, plain
}
