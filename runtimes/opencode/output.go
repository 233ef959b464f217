package opencode

import (
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// An event is a line of output.
type event struct {
	Type  string    `json:"type"`
	Part  part      `json:"part"`
	Error callError `json:"error"`
}

type part struct {
	Text   string  `json:"text"`
	Reason string  `json:"reason"`
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     cli.Count `json:"input"`
		Output    cli.Count `json:"output"` // without the reasoning
		Reasoning cli.Count `json:"reasoning"`
		Cache     struct {
			Read  cli.Count `json:"read"`
			Write cli.Count `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

type callError struct {
	Name    string `json:"name"`
	Message string `json:"message"`
	Data    struct {
		Message     string `json:"message"`
		StatusCode  int    `json:"statusCode"`
		IsRetryable bool   `json:"isRetryable"`
		Body        string `json:"responseBody"`
		Headers     struct {
			RetryAfter string `json:"retry-after"`
		} `json:"responseHeaders"`
	} `json:"data"`
}

func read(reply *cli.Reply, line []byte) error {
	e, err := cli.Decode[event](line)
	if err != nil {
		return err
	}
	switch e.Type {
	case "text":
		reply.Say(e.Part.Text)
	case "reasoning":
		reply.Think(e.Part.Text)
	case "step_finish":
		return finishStep(reply, &e.Part)
	case "error":
		reply.Report = e.Error.report()
	}
	return nil
}

// finishStep ends the CLI after any step that it would follow with another request. Left alone, it
// repeats a broken stream or a call of a denied tool without end.
func finishStep(reply *cli.Reply, step *part) error {
	t := step.Tokens
	reply.Usage = reply.Usage.Plus(runtimes.Usage{
		Input: int(t.Input), CacheRead: int(t.Cache.Read), CacheCreation: int(t.Cache.Write),
		Output: int(t.Output + t.Reasoning), Reasoning: int(t.Reasoning),
	})
	if cost := step.Cost; cost > 0 { // Zero also stands for a model with no known price.
		if reply.CostUSD != nil {
			cost += *reply.CostUSD
		}
		reply.CostUSD = &cost
	}
	switch step.Reason {
	case "stop":
		if !reply.Silent() {
			reply.Stop = runtimes.StopEnd
		}
	case "length":
		reply.Stop = runtimes.StopLength
	case "content-filter":
		reply.Stop = runtimes.StopRefusal
		return process.ErrEnough
	case "tool-calls":
		reply.Report = &cli.Report{CalledTool: true}
		return process.ErrEnough
	default:
		reply.Report = &cli.Report{Transient: true}
		return process.ErrEnough
	}
	return nil
}

func (e *callError) report() *cli.Report {
	r := &cli.Report{
		Status:    e.Data.StatusCode,
		Text:      e.Name + "\n" + e.Message + "\n" + e.Data.Message + "\n" + e.Data.Body,
		Transient: e.Data.IsRetryable,
	}
	if seconds, err := strconv.ParseUint(e.Data.Headers.RetryAfter, 10, 24); err == nil {
		r.RetryAfter = time.Duration(seconds) * time.Second
	}
	return r
}
