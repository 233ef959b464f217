package codex

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// httpStatus finds the status in an error's words, for there is no field for it.
var httpStatus = regexp.MustCompile(`\bstatus"?:? ?([45]\d\d)\b`)

// An event is a line of output.
type event struct {
	Type string `json:"type"`
	Item struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"item"`
	Usage struct {
		Input      cli.Count `json:"input_tokens"` // including the two below
		CacheRead  cli.Count `json:"cached_input_tokens"`
		CacheWrite cli.Count `json:"cache_write_input_tokens"`
		Output     cli.Count `json:"output_tokens"`
		Reasoning  cli.Count `json:"reasoning_output_tokens"`
	} `json:"usage"`
	Message string `json:"message"`
	Error   struct {
		Message string `json:"message"`
	} `json:"error"`
}

func read(reply *cli.Reply, line []byte) error {
	e, err := cli.Decode[event](line)
	if err != nil {
		return err
	}
	switch e.Type {
	case "item.completed": // An item of the type error is only a warning.
		switch e.Item.Type {
		case "agent_message":
			reply.Whole = e.Item.Text
		case "reasoning":
			reply.Think(e.Item.Text)
		}
	case "error": // It stands unless the turn completes after all.
		reply.Report = report(e.Message)
	case "turn.failed":
		return failed(reply, e.Error.Message)
	case "turn.completed":
		u := e.Usage
		reply.Usage = reply.Usage.Plus(runtimes.Usage{
			Input: int(max(0, u.Input-u.CacheRead-u.CacheWrite)), CacheRead: int(u.CacheRead), CacheCreation: int(u.CacheWrite),
			Output: int(u.Output), Reasoning: int(u.Reasoning),
		})
		if reply.Report = nil; reply.Whole != "" {
			reply.Stop = runtimes.StopEnd
		}
	}
	return nil
}

// failed takes a reply that the provider cut short for what it is, though the CLI calls it an error.
func failed(reply *cli.Reply, message string) error {
	switch reason, _ := strings.CutPrefix(message, "Incomplete response returned, reason: "); reason {
	case "max_output_tokens":
		reply.Stop = runtimes.StopLength
	case "content_filter":
		reply.Stop = runtimes.StopRefusal
	default:
		reply.Report = report(message)
		return nil
	}
	reply.Report = nil
	return process.ErrEnough
}

func report(message string) *cli.Report {
	r := &cli.Report{Text: message}
	if match := httpStatus.FindStringSubmatch(message); match != nil {
		r.Status, _ = strconv.Atoi(match[1]) // The pattern admits only digits.
	} else if strings.Contains(message, "invalid_request_error") { // For a 400 it gives only the body.
		r.Status = 400
	}
	return r
}
