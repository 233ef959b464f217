package flow

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Request (the FlowRequest) asks for one run of an agent. Only Input is required.
type Request struct {
	Input Input `json:"input"`
	// RunID is an idempotency key: sending it again returns the first run. One is made up if absent.
	RunID string `json:"run_id,omitempty"`

	AgentID string `json:"agent_id,omitempty"`
	FlowID  string `json:"flow_id,omitempty"`
	Channel string `json:"channel,omitempty"`
	// Session names a conversation. Runs that share it execute one at a time, in the order accepted.
	Session string `json:"session,omitempty"`
	// Workspace names a directory that the operator has listed for the tenant.
	Workspace string `json:"workspace,omitempty"`

	// Model picks one of the agent's models, as PROVIDER:MODEL.
	Model string `json:"model,omitempty"`
	// MaxOutputTokens and MaxIterations can lower the agent's limits, but not raise them.
	MaxOutputTokens *int                `json:"max_output_tokens,omitzero"`
	MaxIterations   *int                `json:"max_iterations,omitzero"`
	ToolChoice      runtimes.ToolChoice `json:"tool_choice,omitzero"`
	ThinkLevel      contract.Level      `json:"think_level,omitempty"`
	runtimes.Sampling
	// System follows the agent's prompt.
	System string `json:"system,omitempty"`

	// Metadata is echoed in the outcome and never sent to a model.
	Metadata map[string]string `json:"metadata,omitempty"`
	// ModelContract must pass, along with the worker's, the tenant's and the agent's.
	ModelContract *contract.Policy `json:"model_contract,omitzero"`
}

// MaxMetadataBytes bounds the keys and values of a request's metadata, which every outcome repeats.
const MaxMetadataBytes = 64 << 10

// Validate checks all that can be checked without knowing the fleet's agents.
func (r *Request) Validate() error {
	if err := r.Input.validate(); err != nil {
		return err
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
	var metadataBytes int
	for key, value := range r.Metadata {
		metadataBytes += len(key) + len(value)
	}
	switch {
	case metadataBytes > MaxMetadataBytes:
		return Errorf(CodeTooLarge, "metadata has %d bytes, and the limit is %d", metadataBytes, MaxMetadataBytes)
	case len(r.Session) > MaxSessionBytes:
		return Errorf(CodeInvalidRequest, "session has %d bytes, and the limit is %d", len(r.Session), MaxSessionBytes)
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
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
