package flow

// A Surface is a place where text enters or leaves a run.
type Surface string

// The surfaces that a guardrail may watch.
const (
	SurfaceInput      Surface = "input"
	SurfaceOutput     Surface = "output"
	SurfaceToolArgs   Surface = "tool_args"
	SurfaceToolResult Surface = "tool_result"
)

// Surfaces returns every surface.
func Surfaces() []Surface {
	return []Surface{SurfaceInput, SurfaceOutput, SurfaceToolArgs, SurfaceToolResult}
}

// GuardAction says what a guardrail does about a match.
type GuardAction string

// The actions of a guardrail.
const (
	// GuardMask replaces the match and lets the rest of the text pass.
	GuardMask GuardAction = "mask"
	// GuardBlock refuses the whole text.
	GuardBlock GuardAction = "block"
)

// A Guardrail is one rule about the text of an agent's runs. It has a Class or a Pattern.
type Guardrail struct {
	// Name stands for the rule in reports. It defaults to the class, or to the rule's position.
	Name string `json:"name,omitempty"`
	// Class is a built-in kind of text, such as email, or a group of them, such as pii.
	Class string `json:"class,omitempty"`
	// Pattern is a regular expression in Go's syntax. If it has a group named mask, only that is replaced.
	Pattern string `json:"pattern,omitempty"`
	// Action defaults to [GuardMask].
	Action GuardAction `json:"action,omitempty"`
	// Replacement is literal text. It defaults to the class's own, or to [REDACTED].
	Replacement string `json:"replacement,omitempty"`
	// On defaults to every surface.
	On []Surface `json:"on,omitempty"`
}
