package tools

import (
	"strings"
	"unicode/utf8"
)

// MaxResultBytes is the most that [Tool.Invoke] returns, as a result or as an error's text.
const MaxResultBytes = 32 << 20

const clipNotice = "\n[cut here: a result may hold at most 32 MiB]"

// clip makes text fit to store and send: valid UTF-8, of at most MaxResultBytes.
func clip(text string) string {
	long := len(text) > MaxResultBytes
	text = head(text, MaxResultBytes)
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	if long || len(text) > MaxResultBytes {
		return head(text, MaxResultBytes-len(clipNotice)) + clipNotice
	}
	return text
}

// abridge drops the middle of a text longer than n bytes. The ends of a message say most.
func abridge(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return head(text, n/2) + "…" + text[runeStart(text, len(text)-n/2):]
}

// head returns at most n bytes from the start of text, without splitting a character.
func head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return text[:runeStart(text, n)]
}

// runeStart moves i back to the start of the character that it is in, if it is in one.
func runeStart[T string | []byte](text T, i int) int {
	for j := i; j < len(text) && j >= max(0, i-utf8.UTFMax+1); j-- {
		if utf8.RuneStart(text[j]) {
			return j
		}
	}
	return i
}
