package flow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Input is what a run adds to its conversation. On the wire it is text or a list of messages.
type Input []InputMessage

// An InputMessage is from the user, the assistant, the system or a tool that the caller ran.
type InputMessage struct {
	Role    runtimes.Role    `json:"role"`
	Content runtimes.Content `json:"content,omitzero"`
	// ToolCalls belong to an assistant's message, and ToolCallID to a tool's.
	ToolCalls  []runtimes.ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string              `json:"tool_call_id,omitempty"`
}

// Prompt returns the input that is one message from the user.
func Prompt(text string) Input {
	return Input{{Role: runtimes.RoleUser, Content: runtimes.Text(text)}}
}

// UnmarshalJSONFrom reads text or a list of messages.
func (in *Input) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[', 'n':
		return json.UnmarshalDecode(dec, (*[]InputMessage)(in))
	case '"':
		var text string
		err := json.UnmarshalDecode(dec, &text)
		*in = Prompt(text)
		return err
	default:
		if err := dec.SkipValue(); err != nil {
			return err
		}
		return errors.New("must be text or a list of messages")
	}
}

// validate checks the input. One that continues a session may start with the results of the calls
// that the last run handed back.
func (in Input) validate(continues bool) error {
	if !slices.ContainsFunc(in, func(m InputMessage) bool { return !m.blank() }) {
		return Errorf(CodeInvalidRequest, "input is empty: give text or a list of messages")
	}
	asks, unanswered := false, map[string]bool{}
	for i, message := range in {
		if err := message.validate(); err != nil {
			return Errorf(CodeInvalidRequest, "input[%d]%v", i, err)
		}
		result := message.Role == runtimes.RoleTool
		switch continues = continues && result; {
		case result && !continues && !unanswered[message.ToolCallID]:
			return Errorf(CodeInvalidRequest, "input[%d].tool_call_id %.64q is not an unanswered call of the assistant's message before it", i, message.ToolCallID)
		case !result && len(unanswered) > 0:
			return Errorf(CodeInvalidRequest, "input[%d] comes before the results of all the tool calls before it", i)
		}
		delete(unanswered, message.ToolCallID)
		for _, call := range message.ToolCalls {
			if call.ID == "" || call.Name == "" || unanswered[call.ID] {
				return Errorf(CodeInvalidRequest, "input[%d].tool_calls each need a name and an id of their own", i)
			}
			unanswered[call.ID] = true
		}
		asks = asks || result || message.Role == runtimes.RoleUser
	}
	switch {
	case !asks:
		return Errorf(CodeInvalidRequest, "input has no message with the role user")
	case len(unanswered) > 0:
		return Errorf(CodeInvalidRequest, "input ends before the results of all its tool calls")
	}
	return nil
}

// validate words its error to follow the message's place.
func (m InputMessage) validate() error {
	switch roles := []runtimes.Role{runtimes.RoleUser, runtimes.RoleAssistant, runtimes.RoleSystem, runtimes.RoleTool}; {
	case !slices.Contains(roles, m.Role):
		return fmt.Errorf(".role must be user, assistant, system or tool, not %.64q", m.Role)
	case m.Role != runtimes.RoleUser && m.Role != runtimes.RoleTool && m.Content.Images() > 0:
		return errors.New(" has an image, which only a user's or a tool's message may")
	case m.Role != runtimes.RoleAssistant && len(m.ToolCalls) > 0:
		return errors.New(" has tool_calls, which only an assistant's message may")
	case (m.Role == runtimes.RoleTool) != (m.ToolCallID != ""):
		return errors.New(" must have a tool_call_id if, and only if, its role is tool")
	case m.blank():
		return errors.New(".content is empty")
	}
	return nil
}

func (m InputMessage) blank() bool {
	return m.Role != runtimes.RoleTool && len(m.ToolCalls) == 0 && !slices.ContainsFunc(m.Content, func(part runtimes.Part) bool {
		return part.Type != runtimes.PartText || strings.TrimSpace(part.Text) != ""
	})
}
