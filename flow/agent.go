// Package flow is the vocabulary on the wire: requests, the agents and flows that serve them,
// events, outcomes and errors. It holds data and validation, and does no I/O.
package flow

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/runtimes"
)

// The names and limits that apply when nothing else is said.
const (
	DefaultTenant        = "default"
	DefaultAgent         = "main"
	DefaultPool          = "default"
	DefaultMaxIterations = 50
)

// An AgentDef is a model with its instructions, tools and limits.
type AgentDef struct {
	ID string `json:"id"`
	// Description tells callers, and agents that may delegate to this one, what it is for.
	Description string            `json:"description,omitempty"`
	Model       runtimes.ModelRef `json:"model"`
	// Fallbacks are tried in order when a model fails.
	Fallbacks []runtimes.ModelRef `json:"fallbacks,omitempty"`
	// VisionModel serves a conversation with a user's image in it, if Model cannot see.
	VisionModel *runtimes.ModelRef `json:"vision_model,omitzero"`
	// Models are the others that a request may pick.
	Models []runtimes.ModelRef `json:"models,omitempty"`
	Prompt string              `json:"prompt,omitempty"`

	// Tools and DenyTools are names, in which * matches any text. A denial wins.
	Tools     []string `json:"tools,omitempty"`
	DenyTools []string `json:"deny_tools,omitempty"`

	Sampling runtimes.Sampling `json:"sampling,omitzero"`
	// ToolChoice, if it forces a call, does so only in a run's first reply, or the run could never end.
	ToolChoice runtimes.ToolChoice `json:"tool_choice,omitzero"`
	ThinkLevel contract.Level      `json:"think_level,omitempty"`
	// MaxIterations of zero means [DefaultMaxIterations].
	MaxIterations int `json:"max_iterations,omitzero"`
	// MaxOutputTokens of zero leaves the limit to the contracts and the model.
	MaxOutputTokens int              `json:"max_output_tokens,omitzero"`
	Contract        *contract.Policy `json:"contract,omitzero"`
	Limits          *Limits          `json:"limits,omitempty"`
	// Budget is for each run, with its retries, summaries and subagents.
	Budget Budget `json:"budget,omitzero"`

	// Subagents are the agents that this one may give tasks to.
	Subagents []string `json:"subagents,omitempty"`
	// OutputSchema, if set, is the JSON Schema of the answer.
	OutputSchema jsontext.Value `json:"output_schema,omitempty"`
	Guardrails   []Guardrail    `json:"guardrails,omitempty"`
	// StopHooks name the worker's hooks that must let the run finish.
	StopHooks  []string   `json:"stop_hooks,omitempty"`
	Compaction Compaction `json:"compaction,omitzero"`
}

// LimitsInForce returns the agent's limits, with the defaults filled in.
func (a *AgentDef) LimitsInForce() Limits {
	if a.Limits == nil {
		return DefaultLimits()
	}
	return a.Limits.Or(DefaultLimits())
}

// Choices returns the models that a request may pick.
func (a *AgentDef) Choices() []runtimes.ModelRef {
	return slices.Concat([]runtimes.ModelRef{a.Model}, a.Fallbacks, a.Models)
}

// AllModels returns every model that the agent may call.
func (a *AgentDef) AllModels() []runtimes.ModelRef {
	if a.VisionModel == nil {
		return a.Choices()
	}
	return append(a.Choices(), *a.VisionModel)
}

// A Spec is a flow: an agent, and where and how it runs.
type Spec struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Session defaults to [SessionReuse], Sandbox to [SandboxWorkspace] and Pool to [DefaultPool].
	Session SessionStrategy `json:"session,omitempty"`
	Sandbox SandboxKind     `json:"sandbox,omitempty"`
	Pool    string          `json:"pool,omitempty"`
	// ParentSession is the parent of a [SessionChild] session, if the request names none.
	ParentSession string `json:"parent_session,omitempty"`

	// StrictModel is the only model that the flow's runs call. PreferredModel comes before the
	// agent's own, on the workers that have its provider.
	StrictModel    *runtimes.ModelRef `json:"strict_model,omitempty"`
	PreferredModel *runtimes.ModelRef `json:"preferred_model,omitempty"`
}

// SessionStrategy says which conversation a flow's runs belong to.
type SessionStrategy string

// The session strategies.
const (
	// SessionReuse continues the session that the request names, if it names one.
	SessionReuse SessionStrategy = "reuse"
	// SessionFresh starts a new session for every run.
	SessionFresh SessionStrategy = "fresh"
	// SessionChild starts a new session for every run, and links it to a parent session.
	SessionChild SessionStrategy = "child"
)

// SandboxKind says what a flow's tools may touch.
type SandboxKind string

// The kinds of sandbox.
const (
	SandboxWorkspace SandboxKind = "workspace"
	SandboxNone      SandboxKind = "none"
)

// A Route sends an agent's requests to a flow. With no channel it matches every channel.
type Route struct {
	Agent   string `json:"agent"`
	Channel string `json:"channel,omitempty"`
	Flow    string `json:"flow"`
}
