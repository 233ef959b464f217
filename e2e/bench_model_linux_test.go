package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

const token = " word"

// A model does as the first line of the latest prompt says:
//
//	echo                     repeats the prompt
//	use TURNS N TOOL ARGS    calls the tool N times in each of so many turns; # in ARGS is a number never used before
//	stream                   writes a token a second, and 30 a second once flow is closed, until the run is cancelled
//	stall                    writes a token, and no more
//
// To anything else, and after the last tool, it says "done".
type model struct {
	flow           chan struct{}
	tokens, serial atomic.Int64
}

func (m *model) reply(ctx context.Context, call *scripted.Call) {
	prompt, results := call.Turn()
	line, _, _ := strings.Cut(prompt, "\n")
	var turns, width int
	var tool, args string
	_, _ = fmt.Sscanf(line, "use %d %d %s %q", &turns, &width, &tool, &args) // any other line leaves no turns
	switch {
	case line == "echo":
		call.Say(prompt)
	case line == "stream":
		m.stream(ctx, call)
	case line == "stall":
		call.Write(token)
		<-ctx.Done()
	case len(results) < turns*width:
		calls := make([]string, width)
		for i := range calls {
			calls[i] = strings.ReplaceAll(args, "#", strconv.FormatInt(m.serial.Add(1), 10))
		}
		call.Use(tool, calls...)
	default:
		call.Say("done")
	}
}

func (m *model) stream(ctx context.Context, call *scripted.Call) {
	for waiting := true; waiting && ctx.Err() == nil; {
		call.Write(token)
		select {
		case <-m.flow:
			waiting = false
		case <-time.After(time.Second):
		}
	}
	time.Sleep(rand.N(time.Second / 30)) // real streams are not in step
	for tick := time.Tick(time.Second / 30); ctx.Err() == nil; <-tick {
		call.Write(token)
		m.tokens.Add(1)
	}
}

func say(prompt string) flow.Request { return flow.Request{Input: flow.Prompt(prompt)} }

func use(turns, width int, tool, args string) string {
	return fmt.Sprintf("use %d %d %s %q\n", turns, width, tool, args)
}

func notes(turns int) string { return use(turns, 1, "note", `{"text":"# `+prose(200)+`"}`) }

// prose is size bytes of words that neither compress to nothing nor repeat in chunks.
func prose(size int) string {
	words := strings.Fields("the order of a customer was shipped late, and so we refund it in part. Élan 42 is not known")
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, uint64(size))); text.Len() < size; {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return strings.ToValidUTF8(text.String()[:size], " ")
}
