package contract

import (
	"errors"
	"slices"
)

// A Level says how hard a model is asked to think.
type Level string

// The thinking levels, from least to most.
const (
	LevelOff     Level = "off"
	LevelMinimal Level = "minimal"
	LevelLow     Level = "low"
	LevelMedium  Level = "medium"
	LevelHigh    Level = "high"
	LevelXHigh   Level = "xhigh"
	LevelMax     Level = "max"
	LevelUltra   Level = "ultra"
)

// Valid reports whether l is one of the levels.
func (l Level) Valid() bool { return l == LevelOff || slices.Contains(thinkingLevels, l) }

// Check reports a level that is not valid, as words that follow the name of a setting.
func (l Level) Check() error {
	if !l.Valid() {
		return errors.New(mustBeLevel)
	}
	return nil
}

// Budget returns the tokens that a level stands for, with providers that take a number.
func (l Level) Budget() int {
	if i := slices.Index(thinkingLevels, l); i >= 0 {
		return 1024 << i
	}
	return 0
}

var thinkingLevels = []Level{LevelMinimal, LevelLow, LevelMedium, LevelHigh, LevelXHigh, LevelMax, LevelUltra}
