package httpapi

import (
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Reply gathers what a [Decoder] reads, and passes the fragments on as they come.
type Reply struct {
	Model   string
	Usage   runtimes.Usage
	CostUSD *float64
	Calls   []*Call

	draft *Draft
	emit  func(runtimes.Delta)

	text, reasoning strings.Builder
	thoughts        []thought
	refused         bool
	stop            runtimes.StopReason
	// size counts the bytes gathered. It grows whenever the reply does.
	size int
	// finishedAt is the size when a stop reason last came.
	finishedAt int
}

// A Call is a tool call in progress.
type Call struct {
	// Index is the server's number for it.
	Index            int
	ID, Name, Opaque string
	Args             []byte
}

// Say adds to the answer.
func (r *Reply) Say(text string) { r.write(&r.text, runtimes.Delta{Text: text}) }

// Think adds to the reasoning.
func (r *Reply) Think(text string) {
	r.write(&r.reasoning, runtimes.Delta{Text: text, Kind: runtimes.DeltaReasoning})
}

// Refuse adds to the answer, and makes it a refusal unless the text is empty.
func (r *Reply) Refuse(text string) {
	r.Say(text)
	r.refused = r.refused || text != ""
}

func (r *Reply) write(to *strings.Builder, d runtimes.Delta) {
	if d.Text != "" {
		to.WriteString(d.Text)
		r.Grew(len(d.Text))
		r.emit(d)
	}
}

// StartCall adds a tool call, which the caller may complete later.
func (r *Reply) StartCall(index int, id, name string) (*Call, error) {
	if len(r.Calls) == maxItems {
		return nil, errTooLarge
	}
	call := &Call{Index: index, ID: id, Name: name}
	r.Calls = append(r.Calls, call)
	r.Grew(len(id) + len(name))
	return call, nil
}

// AddArgs adds to a call's arguments.
func (r *Reply) AddArgs(call *Call, args string) {
	if args != "" {
		call.Args = append(call.Args, args...)
		r.Grew(len(args))
		r.emit(runtimes.Delta{Text: args, Kind: runtimes.DeltaToolCall})
	}
}

// Grew counts bytes that a decoder keeps by itself, as progress and towards the bound on a reply.
func (r *Reply) Grew(bytes int) { r.size += bytes }

// Empty reports whether nothing has been gathered yet.
func (r *Reply) Empty() bool { return r.size == 0 }

// Finish records why the model stopped. The first reason stands, unless a later one says that the
// reply was cut off or withheld.
func (r *Reply) Finish(stop runtimes.StopReason) {
	if r.stop == "" || ordinary(r.stop) && !ordinary(stop) {
		r.stop = stop
		r.Grew(len(stop))
	}
	r.finishedAt = r.size
}

// ordinary reports whether the model stopped of its own accord.
func ordinary(stop runtimes.StopReason) bool {
	return stop == runtimes.StopEnd || stop == runtimes.StopToolCalls
}

// Tokens is usage as OpenAI counts it: each figure includes its parts.
type Tokens struct {
	Prompt, CacheRead, CacheWrite Count
	Output, Reasoning             Count
}

// Usage keeps each part within its whole, so that no report can credit a budget.
func (t Tokens) Usage() runtimes.Usage {
	const most = 1 << 30
	clamp := func(n Count, limit int) int { return int(min(max(n, 0), Count(limit))) }

	prompt, output := clamp(t.Prompt, most), clamp(t.Output, most)
	read := clamp(t.CacheRead, prompt)
	written := clamp(t.CacheWrite, prompt-read)
	return runtimes.Usage{
		Input:         prompt - read - written,
		Output:        output,
		CacheRead:     read,
		CacheCreation: written,
		Reasoning:     clamp(t.Reasoning, output),
	}
}

// ReportCost takes the "cost" that a router adds to the usage. Any but an amount is ignored.
func (r *Reply) ReportCost(cost []byte) {
	var usd *float64
	if len(cost) > 0 && Unmarshal(cost, &usd) == nil && usd != nil && *usd >= 0 {
		r.CostUSD = usd
	}
}
