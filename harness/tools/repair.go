package tools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/flowfleet/flowfleet/flow"
)

const maxSuggestions = 3

// resolve returns the tool that a model means by a name. Its error does not tell a tool that is
// denied from one that does not exist.
func (s *Set) resolve(name string) (*entry, error) {
	offered := s.offered()
	if i, ok := offered.find(name); ok {
		return offered[i], nil
	}
	name = head(name, 2*flow.MaxNameBytes)
	if e := s.repair(name); e != nil {
		if i, ok := offered.find(e.Name); ok {
			return offered[i], nil
		}
	}
	if err := s.outage(name); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("there is no tool named %q%s", name, suggest(name, offered))
}

// repair returns the one tool, allowed or not, of whose name this is a slip. Another case or
// separator still spells the same name. A typo is a guess, so it may lead only to a tool that
// changes nothing: send_mail is one letter from send_email, and so is delete_user from delete_users.
func (s *Set) repair(name string) *entry {
	if matchAny(s.selection.Deny, name) {
		return nil
	}
	var fits [2]entries // by the number of typos
	for _, e := range s.known() {
		typos := min(distance(fold(name), fold(e.Name)), distance(fold(name), fold(e.plain)))
		if typos < len(fits) && !slices.ContainsFunc(fits[typos], func(other *entry) bool { return other.Name == e.Name }) {
			fits[typos] = append(fits[typos], e)
		}
	}
	switch same, near := fits[0], fits[1]; {
	case len(same) == 1 && !s.mayBeAnother(name, same[0]):
		return same[0]
	case len(same) == 0 && len(near) == 1 && !s.mayBeAnother(name, near[0]) && near[0].Claim == Shared && !near[0].Unverified:
		return near[0]
	}
	return nil
}

// mayBeAnother reports whether a name could be that of a tool which the set knows nothing about.
func (s *Set) mayBeAnother(name string, e *entry) bool {
	if s.catalog == nil {
		return false
	}
	owner := s.catalog.owner(name)
	return owner != nil && owner != s.catalog.owner(e.plain) || s.outage(name) != nil
}

// suggest returns the end of a sentence that offers the names nearest to a wrong one.
func suggest(name string, among entries) string {
	if len(among) == 0 {
		return "; there are no tools"
	}
	distances := map[string]int{}
	for _, e := range among {
		distances[e.Name] = distance(fold(name), fold(e.Name))
		if strings.Contains(fold(e.Name), fold(name)) { // as when a server's prefix is left off
			distances[e.Name] = min(distances[e.Name], 2)
		}
	}
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	return "; the nearest are: " + strings.Join(names[:min(len(names), maxSuggestions)], ", ")
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(".-/: ", r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, name)
}

// distance counts the typos between two names: letters added, dropped, changed or swapped.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = 1 + min(row[j], old[j+1], old[j])
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
