package cli

import (
	"strings"
	"unicode"
)

// Printable keeps a user's or a model's text from being taken as commands by a terminal. Line
// breaks and tabs stay, carriage returns go, and other control characters become U+FFFD.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// OneLine returns the start of a text as a printable line of at most width characters.
func OneLine(text string, width int) string {
	line := []rune(Printable(strings.Join(strings.Fields(text), " ")))
	if len(line) > width {
		line = append(line[:width-1], '…')
	}
	return string(line)
}
