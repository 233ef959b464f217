package local

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Ollama fits a prompt to the window by dropping its oldest messages, and then the start of what is
// left. Its compatible API can neither forbid that nor report it, so it has to be told from the
// number of tokens that were read.

const fix = "raise OLLAMA_CONTEXT_LENGTH on the server, or num_ctx in the model's Modelfile"

type verdict uint8

const (
	whole verdict = iota
	doubtful
	cut
)

func settle(req *runtimes.Request, result *runtimes.Result, window int) (*runtimes.Result, error) {
	switch judge(req, result.Usage, window) {
	case cut:
		failure := runtimes.Failf(runtimes.InvalidRequest,
			"the conversation does not fit the context window of %q, which is %d tokens, and Ollama cuts it to fit; %s", req.Model, window, fix)
		failure.Cause, failure.Usage = runtimes.CauseOverflow, result.Usage
		return nil, failure
	case doubtful:
		result.Warnings = append(result.Warnings, fmt.Sprintf("Ollama may have dropped a message to fit its window of %d tokens; %s", window, fix))
	case whole:
	}
	return result, nil
}

func judge(req *runtimes.Request, usage runtimes.Usage, window int) verdict {
	read := usage.Prompt()
	// No real server reads more than its window, so then one of the two figures is made up.
	if window == 0 || read == 0 || read > window {
		return whole
	}
	var least, largest int // tokens in all, and in one message that could be dropped
	for i := range req.Messages {
		m := &req.Messages[i]
		tokens := leastTokens(m.Content.String())
		for _, call := range m.ToolCalls {
			tokens += leastTokens(call.Args)
		}
		least += tokens
		if m.Role != runtimes.RoleSystem && i < len(req.Messages)-1 {
			largest = max(largest, tokens+1)
		}
	}
	switch {
	case read >= window-1: // the start made way for the rest
		return cut
	case read < least && least > window/2: // much is missing
		return cut
	case largest > 0 && read > window-window/10: // as it is when short messages are dropped until the rest fits
		return cut
	case read+2*largest > window, usage.Total() > window: // a long reply pushes out the start, once that has been read
		return doubtful
	}
	return whole
}

// leastTokens returns a number of tokens that text has at least. Tokenizers do not merge two words,
// or a word and a number, and seldom more than three characters of a script without spaces.
func leastTokens(text string) (tokens int) {
	type class uint8
	const (
		space class = iota
		letter
		digit
		mark
	)
	last, run := space, 0
	for _, r := range text {
		this := mark
		switch {
		case unicode.IsSpace(r):
			this = space
		case unicode.IsLetter(r), unicode.IsMark(r):
			this = letter
		case unicode.IsDigit(r):
			this = digit
		}
		joins := this == last || this == letter && last == mark && run == 1 // as in "'s" and ".txt"
		if run++; !joins || this == digit && run > 3 || this == letter && utf8.RuneLen(r) > 2 && run > 3 {
			run = 1
			if this != space {
				tokens++
			}
		}
		last = this
	}
	return tokens
}
