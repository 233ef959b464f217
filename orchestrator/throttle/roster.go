// Package throttle keeps the whole fleet within each provider's limits.
//
// The workers that are calling a provider list themselves in a stored roster, and divide its concurrent
// calls equally, or take turns if they outnumber those. They draw requests and tokens from a stored pace.
package throttle

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A member signs the roster every signEvery, and is struck off signLife after it last did.
const signEvery, signLife = 5 * time.Second, 20 * time.Second

// A tab is all that is stored about one provider.
type tab struct {
	Members  roster `json:"members"`
	Requests pace   `json:"requests"`
	Tokens   pace   `json:"tokens"`
}

// A roster is the list of the workers that share a provider. It does no I/O.
type roster []member

type member struct {
	Worker string `json:"worker"`
	// Calls is how many it may have under way. No one takes more than the others leave.
	Calls int `json:"calls"`
	// Served is when it last started a call, and orders those who must take turns.
	Served time.Time `json:"served"`
	Signed time.Time `json:"signed"`
}

// strike removes the members for whom gone is true, and returns the last of them.
func (r *roster) strike(gone func(member) bool) (last member, struck bool) {
	*r = slices.DeleteFunc(*r, func(m member) bool {
		if gone(m) {
			last, struck = m, true
			return true
		}
		return false
	})
	return last, struck
}

// crowded reports whether there are too many others for one more member to be sure of a call.
func (r roster) crowded(limit int) bool { return 0 < limit && limit <= len(r) }

// share returns how many calls are due to a member that is not on the roster, and that the others leave it.
func (r roster) share(me member, limit int) int {
	ahead, left := 0, limit
	for _, other := range r {
		order := strings.Compare(other.Worker, me.Worker)
		if r.crowded(limit) {
			order = cmp.Or(other.Served.Compare(me.Served), order)
		}
		if left -= other.Calls; order < 0 {
			ahead++
		}
	}
	return max(0, min(left, (limit+len(r)-ahead)/(len(r)+1)))
}
