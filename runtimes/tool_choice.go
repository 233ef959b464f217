package runtimes

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A ToolChoice says whether the model must call a tool. In JSON it is "auto", "none", "required"
// or {"name": NAME}.
type ToolChoice struct {
	Mode ToolChoiceMode `json:"mode,omitempty"`
	// Name goes with [ChooseTool].
	Name string `json:"name,omitempty"`
}

// ToolChoiceMode is the kind of a [ToolChoice]. Empty means that none was made.
type ToolChoiceMode string

// The kinds of tool choice.
const (
	ChooseAuto     ToolChoiceMode = "auto"
	ChooseNone     ToolChoiceMode = "none"
	ChooseRequired ToolChoiceMode = "required"
	ChooseTool     ToolChoiceMode = "tool"
)

// Forced reports whether the reply has to be a tool call.
func (c ToolChoice) Forced() bool { return c.Mode == ChooseRequired || c.Mode == ChooseTool }

type named struct {
	Name string `json:"name"`
}

// MarshalJSONTo writes the mode, or an object that names the tool, or null if the choice is unset.
func (c ToolChoice) MarshalJSONTo(enc *jsontext.Encoder) error {
	switch c.Mode {
	case "":
		return enc.WriteToken(jsontext.Null)
	case ChooseTool:
		return json.MarshalEncode(enc, named{c.Name})
	default:
		return enc.WriteToken(jsontext.String(string(c.Mode)))
	}
}

var errToolChoice = errors.New(`must be "auto", "none", "required" or {"name": TOOL}`)

// UnmarshalJSONFrom reads what [ToolChoice.MarshalJSONTo] writes, and also the objects with which
// OpenAI's and Anthropic's APIs name a tool.
func (c *ToolChoice) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	var mode ToolChoiceMode
	var tool struct {
		Type     string `json:"type"`
		Name     string `json:"name"`
		Function named  `json:"function"`
	}
	switch {
	case value.Kind() == 'n':
		*c = ToolChoice{}
	case json.Unmarshal(value, &mode) == nil && (mode == ChooseAuto || mode == ChooseNone || mode == ChooseRequired):
		*c = ToolChoice{Mode: mode}
	case json.Unmarshal(value, &tool) == nil && tool.Name+tool.Function.Name != "" &&
		(tool.Type == "" || tool.Type == "tool" || tool.Type == "function"):
		*c = ToolChoice{Mode: ChooseTool, Name: cmp.Or(tool.Name, tool.Function.Name)}
	default:
		return errToolChoice
	}
	return nil
}
