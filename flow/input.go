package flow

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Input is what a run adds to its conversation. On the wire it is text or a list of messages.
type Input []InputMessage

// An InputMessage is from the user, the assistant or the system.
type InputMessage struct {
	Role    runtimes.Role    `json:"role"`
	Content runtimes.Content `json:"content"`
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

func (in Input) validate() error {
	if !slices.ContainsFunc(in, func(m InputMessage) bool { return !m.blank() }) {
		return Errorf(CodeInvalidRequest, "input is empty: give text or a list of messages")
	}
	fromUser := false
	for i, message := range in {
		switch message.Role {
		case runtimes.RoleUser:
			fromUser = true
		case runtimes.RoleAssistant, runtimes.RoleSystem:
		default:
			return Errorf(CodeInvalidRequest, "input[%d].role must be user, assistant or system, not %.64q", i, message.Role)
		}
		if message.Role != runtimes.RoleUser && message.Content.Images() > 0 {
			return Errorf(CodeInvalidRequest, "input[%d] has an image, which only a user's message may", i)
		}
		if message.blank() {
			return Errorf(CodeInvalidRequest, "input[%d].content is empty", i)
		}
	}
	if !fromUser {
		return Errorf(CodeInvalidRequest, "input has no message with the role user")
	}
	return nil
}

func (m InputMessage) blank() bool {
	return strings.TrimSpace(m.Content.String()) == "" && m.Content.Images() == 0
}
