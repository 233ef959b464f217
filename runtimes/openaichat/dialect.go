package openaichat

import (
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A Dialect is how one server wants its requests. What servers send is read the same way for all.
// The zero value suits most.
type Dialect struct {
	// LimitField carries the output limit. Empty means [MaxTokens], except for the models of
	// OpenAI's that refuse it.
	LimitField LimitField
	// ReasoningField carries a model's own reasoning back to it. Empty means [NoReasoning].
	ReasoningField ReasoningField
	Thinking       ThinkingStyle
	ToolChoice     ToolChoiceSupport
	// PlainIDs replaces tool call IDs that are long, repeated or oddly spelled. Without it they go
	// back as they came, since some servers keep state in them.
	PlainIDs bool
	// StandInSignature is the extra_content for a tool call that another model made, for a server
	// that refuses one with no signature.
	StandInSignature jsontext.Value
	// CachePrefix begins the names of the models whose prompts are cached only on request.
	CachePrefix string
	// NoSchema means that the server can be asked for JSON, but not for a schema. The model is then
	// shown the schema in the prompt.
	NoSchema bool
	// NoSeed means that the server refuses or ignores a seed.
	NoSeed bool
}

// A LimitField is a name for the output limit. Some servers refuse one and others silently ignore
// the other, so it has to be chosen.
type LimitField string

// The names for the output limit.
const (
	MaxTokens           LimitField = "max_tokens"
	MaxCompletionTokens LimitField = "max_completion_tokens"
)

// Check reports an unknown name, as words that follow the name of a setting.
func (f LimitField) Check() error {
	if f != "" && f != MaxTokens && f != MaxCompletionTokens {
		return fmt.Errorf("must be %s or %s", MaxTokens, MaxCompletionTokens)
	}
	return nil
}

// refusesMaxTokens matches GPT-5 and later, and the o-series, with or without a router's prefix.
var refusesMaxTokens = regexp.MustCompile(`(?i)(^|/)(gpt-[5-9]|o[1-9])($|[-.:])`)

func (f LimitField) orDefault(model string) LimitField {
	switch {
	case f != "":
		return f
	case refusesMaxTokens.MatchString(model):
		return MaxCompletionTokens
	}
	return MaxTokens
}

// A ReasoningField is a name for the reasoning in a past message. The one that one server requires,
// another refuses.
type ReasoningField string

// The names for past reasoning.
const (
	NoReasoning ReasoningField = "none"
	Reasoning   ReasoningField = "reasoning"
	// ReasoningContent is sent even when it is empty, as DeepSeek demands.
	ReasoningContent ReasoningField = "reasoning_content"
	// ReasoningDetails is OpenRouter's list of signed and encrypted blocks.
	ReasoningDetails ReasoningField = "reasoning_details"
)

// Check reports an unknown name, as words that follow the name of a setting.
func (f ReasoningField) Check() error {
	switch f {
	case "", NoReasoning, Reasoning, ReasoningContent, ReasoningDetails:
		return nil
	}
	return fmt.Errorf("must be %s, %s, %s or %s", NoReasoning, Reasoning, ReasoningContent, ReasoningDetails)
}

// A ThinkingStyle is a way to say how hard a model should think.
type ThinkingStyle uint8

// The ways to ask for thinking.
const (
	// ThinkByEffort sends reasoning_effort.
	ThinkByEffort ThinkingStyle = iota
	// ThinkByObject sends reasoning.effort.
	ThinkByObject
	// ThinkBySwitch sends thinking.type, and reasoning_effort if that is enabled.
	ThinkBySwitch
	// ThinkByTemplate sends chat_template_kwargs, and reasoning_effort if they enable thinking.
	ThinkByTemplate
)

// ToolChoiceSupport says how much of tool_choice a server understands. For one that cannot be told
// a tool's name, the other tools are left out.
type ToolChoiceSupport uint8

// The degrees of support.
const (
	ChoiceByName ToolChoiceSupport = iota
	ChoiceByMode
	ChoiceIgnored
)

func (d *Dialect) check() error {
	if err := d.LimitField.Check(); err != nil {
		return fmt.Errorf("the limit field %w", err)
	}
	if err := d.ReasoningField.Check(); err != nil {
		return fmt.Errorf("the reasoning field %w", err)
	}
	if len(d.StandInSignature) > 0 && !httpapi.IsObject(d.StandInSignature) {
		return fmt.Errorf("the stand-in signature %q is not a JSON object", d.StandInSignature)
	}
	return nil
}
