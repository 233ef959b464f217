package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// verbatim reads any scalar as it was spelt, so that 1.10, 007, no and null reach a program intact.
func (v value) verbatim() (string, error) {
	switch {
	case v.kind == absentKind:
		return "", v.errorf("has no value")
	case v.kind >= listKind:
		return "", v.errorf("must be a single value, not %s; if it is text, put quotes around it", v.describe())
	case strings.ContainsRune(v.text, 0):
		return "", v.errorf("cannot hold a NUL character")
	}
	return v.text, nil
}

// prose reads text, which may be empty.
func (v value) prose() (string, error) {
	if v.kind == nullKind {
		return "", v.errorf("has no value")
	}
	return v.verbatim()
}

// word reads text that is not empty.
func (v value) word() (string, error) {
	text, err := v.prose()
	if err == nil && text == "" {
		return "", v.errorf("cannot be empty")
	}
	return text, err
}

func (v value) name() (string, error) {
	name, err := v.word()
	if err != nil {
		return "", err
	}
	return name, v.wrap(flow.CheckName(name))
}

// oneOf returns a reader of the words in choices.
func oneOf[T any](choices map[string]T) func(value) (T, error) {
	return func(v value) (T, error) {
		choice, ok := choices[v.text]
		if !ok {
			return choice, v.errorf("must be one of %s", listKeys(choices))
		}
		return choice, nil
	}
}

func (v value) boolean() (bool, error) {
	switch strings.ToLower(v.text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, v.errorf("must be true or false")
}

// integer reads a decimal number, whatever zeros lead it. It may be grouped, as in 128_000.
func (v value) integer() (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(v.text, "_", ""), 10, 64)
	if err != nil {
		return 0, v.errorf("must be a whole number of at most 64 bits, such as 4096")
	}
	return n, nil
}

// limit reads a positive count. Zero is refused: it could be meant as "none" or as "no limit".
func (v value) limit() (int, error) {
	n, err := v.integer()
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, v.errorf("must be a whole number from 1 to %d", math.MaxInt32)
	}
	return int(n), nil
}

// upTo returns a reader of numbers from zero to most.
func upTo(most float64) func(value) (float64, error) {
	return func(v value) (float64, error) {
		x, err := strconv.ParseFloat(v.text, 64)
		if err != nil || math.IsNaN(x) || x < 0 || x > most {
			return 0, v.errorf("must be a number from 0 to %.0f, such as 0.5", most)
		}
		return x, nil
	}
}

func (v value) duration() (time.Duration, error) {
	d, err := time.ParseDuration(v.text)
	switch {
	case err != nil:
		return 0, v.errorf("must be a duration with a unit, such as 90s, 5m or 1h30m")
	case d <= 0:
		return 0, v.errorf("must be longer than zero")
	}
	return d, nil
}
