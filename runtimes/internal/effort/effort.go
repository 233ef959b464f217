// Package effort lists the thinking levels that a request may name.
package effort

import "slices"

// levels each stand for twice the tokens of the one before, from 1024.
var levels = []string{"minimal", "low", "medium", "high", "xhigh", "max", "ultra"}

// Budget returns the tokens that a level stands for, which are none for "off" and for no level at
// all. It reports whether the level is known.
func Budget(level string) (tokens int, known bool) {
	if i := slices.Index(levels, level); i >= 0 {
		return 1024 << i, true
	}
	return 0, level == "" || level == "off"
}
