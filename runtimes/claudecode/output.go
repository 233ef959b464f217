package claudecode

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// A record is a line of output. Its type decides what the other fields hold.
type record struct {
	Type  string         `json:"type"`
	Event jsontext.Value `json:"event"`
}

// An event is one of the provider's own, which the CLI passes on.
type event struct {
	Type    string `json:"type"`
	Message struct {
		Model string `json:"model"`
		Usage usage  `json:"usage"`
	} `json:"message"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Usage usage `json:"usage"`
}

// A result is the last record. Its modelUsage is no use: that names the model that was asked for.
type result struct {
	IsError          bool           `json:"is_error"`
	Subtype          string         `json:"subtype"`
	Result           string         `json:"result"`
	StructuredOutput jsontext.Value `json:"structured_output"`
	StopReason       string         `json:"stop_reason"`
	Usage            usage          `json:"usage"`
	TotalCostUSD     *float64       `json:"total_cost_usd"`
	APIErrorStatus   int            `json:"api_error_status"`
	APIError         string         `json:"api_error"`
	APIErrorType     string         `json:"api_error_type"`
}

type usage struct {
	Input         cli.Count `json:"input_tokens"`
	Output        cli.Count `json:"output_tokens"`
	CacheRead     cli.Count `json:"cache_read_input_tokens"`
	CacheCreation cli.Count `json:"cache_creation_input_tokens"`
	Details       struct {
		Thinking cli.Count `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// raise updates u with running totals, of which any one record may have only some.
func (v usage) raise(u *runtimes.Usage) {
	u.Input = max(u.Input, int(v.Input))
	u.Output = max(u.Output, int(v.Output))
	u.CacheRead = max(u.CacheRead, int(v.CacheRead))
	u.CacheCreation = max(u.CacheCreation, int(v.CacheCreation))
	u.Reasoning = max(u.Reasoning, int(v.Details.Thinking))
}

// stopReasons are the provider's, as events and results both give them.
var stopReasons = map[string]runtimes.StopReason{
	"end_turn":                      runtimes.StopEnd,
	"stop_sequence":                 runtimes.StopEnd,
	"tool_use":                      runtimes.StopToolCalls,
	"max_tokens":                    runtimes.StopLength,
	"model_context_window_exceeded": runtimes.StopLength,
	"refusal":                       runtimes.StopRefusal,
}

func read(reply *cli.Reply, line []byte) error {
	r, err := cli.Decode[record](line)
	switch {
	case err != nil:
		return err
	case r.Type == "stream_event":
		return readEvent(reply, r.Event)
	case r.Type == "result":
		return readResult(reply, line)
	}
	return nil
}

func readEvent(reply *cli.Reply, value jsontext.Value) error {
	e, err := cli.Decode[event](value)
	if err != nil {
		return err
	}
	switch e.Type {
	case "message_start":
		reply.Model = e.Message.Model
		e.Message.Usage.raise(&reply.Usage)
	case "content_block_delta":
		reply.Think(e.Delta.Thinking)
		reply.Say(e.Delta.Text)
	case "message_delta":
		e.Usage.raise(&reply.Usage)
		// The CLI makes an error of these, and after a cut-off it first asks three more times.
		if stop := stopReasons[e.Delta.StopReason]; stop == runtimes.StopLength || stop == runtimes.StopRefusal {
			reply.Stop = stop
			return process.ErrEnough
		}
	}
	return nil
}

func readResult(reply *cli.Reply, line []byte) error {
	r, err := cli.Decode[result](line)
	if err != nil {
		return err
	}
	r.Usage.raise(&reply.Usage)
	reply.CostUSD = r.TotalCostUSD
	stop, known := stopReasons[r.StopReason]
	if r.APIError == "max_output_tokens" { // The stop reason is then that of the CLI's own notice.
		stop = runtimes.StopLength
	}
	switch {
	case reply.Structured() && (r.Subtype == "error_max_structured_output_retries" || r.Subtype == "error_max_turns"):
		reply.Report = &cli.Report{Misfit: true}
	case r.Subtype == "error_max_turns":
		reply.Report = &cli.Report{CalledTool: true}
	case (stop == runtimes.StopLength || stop == runtimes.StopRefusal) && r.APIErrorStatus == 0:
		if reply.Stop = stop; !r.IsError {
			reply.Whole = r.Result
		}
		return process.ErrEnough // Its exit code would call this a failure.
	case r.IsError:
		reply.Report = &cli.Report{
			Status: r.APIErrorStatus,
			Text:   r.Result + "\n" + r.APIError + "\n" + r.APIErrorType,
			// An error in the middle of a stream has a type and no status.
			Transient: r.APIErrorStatus == 0 && r.APIErrorType == "api_error",
		}
	case r.Subtype != "" && r.Subtype != "success":
		reply.Report = &cli.Report{}
	case r.StopReason == "": // The model was never asked, or never finished.
	case !known:
		reply.Report = &cli.Report{UnknownStop: true}
	case !reply.Structured() && stop == runtimes.StopToolCalls:
		reply.Report = &cli.Report{CalledTool: true}
	case !reply.Structured():
		reply.Whole, reply.Stop = r.Result, runtimes.StopEnd
	case len(r.StructuredOutput) == 0: // The CLI calls it a success if the model answers in prose.
		reply.Report = &cli.Report{Misfit: true}
	default:
		reply.Whole, reply.Stop = string(r.StructuredOutput), runtimes.StopEnd
	}
	return nil
}
