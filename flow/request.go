package flow

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Request (the FlowRequest) asks for one run of an agent. Only Input is required.
type Request struct {
	Input Input `json:"input"`
	// InputRef names an upload that holds the input as JSON. Input is then empty.
	InputRef string `json:"input_ref,omitempty"`
	// RunID is an idempotency key: sending it again returns the first run. One is made up if absent.
	RunID string `json:"run_id,omitempty"`

	AgentID string `json:"agent_id,omitempty"`
	FlowID  string `json:"flow_id,omitempty"`
	Channel string `json:"channel,omitempty"`
	// Session names a conversation. Runs that share it execute one at a time, in the order accepted.
	Session string `json:"session,omitempty"`
	// OnBusy says what to do if the session has a run that is not over. The default is [BusyQueue].
	OnBusy OnBusy `json:"on_busy,omitempty"`
	// ParentSession is the parent of the new session of a flow whose strategy is [SessionChild].
	ParentSession string `json:"parent_session,omitempty"`
	// Workspace names a directory that the operator has listed for the tenant.
	Workspace string `json:"workspace,omitempty"`
	Files     []File `json:"files,omitempty"`

	// Model picks one of the agent's models, as PROVIDER:MODEL.
	Model string `json:"model,omitempty"`
	// Direct asks for no agent, but for one call to Model, which must be among the gateway's models.
	Direct bool `json:"direct,omitzero"`
	// These can lower the agent's limits, but not raise them.
	Timeout         *Duration      `json:"timeout,omitempty"`
	Budget          *BudgetRequest `json:"budget,omitempty"`
	MaxOutputTokens *int           `json:"max_output_tokens,omitzero"`
	MaxIterations   *int           `json:"max_iterations,omitzero"`

	ToolChoice runtimes.ToolChoice `json:"tool_choice,omitzero"`
	ThinkLevel contract.Level      `json:"think_level,omitempty"`
	runtimes.Sampling
	// System follows the agent's prompt.
	System string `json:"system,omitempty"`
	// TransientContext ends every prompt of this run, and never becomes part of the conversation.
	TransientContext    string               `json:"transient_context,omitempty"`
	InteractionManifest *InteractionManifest `json:"interaction_manifest,omitzero"`
	Envelope            *Envelope            `json:"envelope,omitempty"`
	// OutputSchema is a JSON Schema that the answer must fit. The value is the outcome's Output.
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`

	// Tools are run by the caller. A call to one ends the run, with the call in its outcome.
	Tools []runtimes.Tool `json:"tools,omitempty"`
	// ToolService names a service on which the tenant serves tools over NATS.
	ToolService string `json:"tool_service,omitempty"`

	// Metadata is echoed in the outcome and never sent to a model.
	Metadata map[string]string `json:"metadata,omitempty"`
	// ModelContract must pass, along with the worker's, the tenant's and the agent's.
	ModelContract *contract.Policy `json:"model_contract,omitzero"`
}

// OnBusy is what a request does about the earlier runs of its session that are not over.
type OnBusy string

// The ways to meet a busy session.
const (
	BusyQueue OnBusy = "queue"
	// BusyReject fails the new run with [CodeSessionConflict].
	BusyReject OnBusy = "reject"
	// BusyInterrupt cancels the earlier runs.
	BusyInterrupt OnBusy = "interrupt"
)

// MaxCallerTools is the most tools that a request may declare.
const MaxCallerTools = 512

// MaxMetadataBytes bounds the keys and values of a request's metadata, which every outcome repeats.
const MaxMetadataBytes = 64 << 10

// Validate checks all that can be checked without knowing the fleet's agents.
func (r *Request) Validate() error {
	err := cmp.Or(r.Input.validate(r.Session != ""), r.Budget.validate(), r.InteractionManifest.validate(), validateFiles(r.Files), r.validateTools())
	if err != nil {
		return err
	}
	if r.HasSchema() {
		if _, err := runtimes.CompileSchema(r.OutputSchema); err != nil {
			return Errorf(CodeInvalidRequest, "output_schema: %v", err)
		}
	}
	if r.RunID != "" {
		if err := CheckRunID(r.RunID); err != nil {
			return err
		}
	}
	if r.ModelContract != nil {
		if _, err := contract.Snapshot(*r.ModelContract); err != nil {
			return Errorf(CodeInvalidRequest, "model_contract: %v", err)
		}
	}
	return r.validateRanges()
}

// HasSchema reports whether the request gives an output schema. A null is none.
func (r *Request) HasSchema() bool { return len(r.OutputSchema) > 0 && r.OutputSchema.Kind() != 'n' }

func (r *Request) validateTools() error {
	if len(r.Tools) > MaxCallerTools {
		return Errorf(CodeTooLarge, "there are %d tools, and the limit is %d", len(r.Tools), MaxCallerTools)
	}
	for i, tool := range r.Tools {
		if err := CheckName(tool.Name); err != nil {
			return Errorf(CodeInvalidRequest, "tools[%d].name %v", i, err)
		}
		if slices.ContainsFunc(r.Tools[:i], func(t runtimes.Tool) bool { return t.Name == tool.Name }) {
			return Errorf(CodeInvalidRequest, "two tools are named %q", tool.Name)
		}
		if kind := tool.InputSchema.Kind(); len(tool.InputSchema) > 0 && kind != '{' && kind != 'n' {
			return Errorf(CodeInvalidRequest, "tools[%d].input_schema must be a JSON Schema", i)
		}
	}
	if err := CheckName(r.ToolService); err != nil && r.ToolService != "" {
		return Errorf(CodeInvalidRequest, "tool_service %v", err)
	}
	return nil
}

func (r *Request) validateRanges() error {
	var metadataBytes int
	for key, value := range r.Metadata {
		metadataBytes += len(key) + len(value)
	}
	switch {
	case metadataBytes > MaxMetadataBytes:
		return Errorf(CodeTooLarge, "metadata has %d bytes, and the limit is %d", metadataBytes, MaxMetadataBytes)
	case len(r.Session) > MaxSessionBytes:
		return Errorf(CodeInvalidRequest, "session has %d bytes, and the limit is %d", len(r.Session), MaxSessionBytes)
	case len(r.ParentSession) > MaxSessionBytes:
		return Errorf(CodeInvalidRequest, "parent_session has %d bytes, and the limit is %d", len(r.ParentSession), MaxSessionBytes)
	case !slices.Contains([]OnBusy{"", BusyQueue, BusyReject, BusyInterrupt}, r.OnBusy):
		return Errorf(CodeInvalidRequest, "on_busy must be queue, reject or interrupt, not %.64q", r.OnBusy)
	case r.MaxOutputTokens != nil && *r.MaxOutputTokens < 1:
		return Errorf(CodeInvalidRequest, "max_output_tokens must be at least 1")
	case r.MaxIterations != nil && *r.MaxIterations < 1:
		return Errorf(CodeInvalidRequest, "max_iterations must be at least 1")
	case r.ThinkLevel != "" && !r.ThinkLevel.Valid():
		return Errorf(CodeInvalidRequest, "think_level %v", r.ThinkLevel.Check())
	case r.Temperature != nil && (*r.Temperature < 0 || *r.Temperature > 2):
		return Errorf(CodeInvalidRequest, "temperature must be from 0 to 2")
	case r.TopP != nil && (*r.TopP < 0 || *r.TopP > 1):
		return Errorf(CodeInvalidRequest, "top_p must be from 0 to 1")
	}
	return nil
}

// Same reports whether two requests ask for the same thing, however each was spelled.
func (r *Request) Same(other *Request) bool {
	a, errA := json.Marshal(r, json.Deterministic(true))
	b, errB := json.Marshal(other, json.Deterministic(true))
	exact := jsontext.CanonicalizeRawInts(false) // or two long numbers could pass for one
	return cmp.Or(errA, errB, (*jsontext.Value)(&a).Canonicalize(exact), (*jsontext.Value)(&b).Canonicalize(exact)) == nil && bytes.Equal(a, b)
}
