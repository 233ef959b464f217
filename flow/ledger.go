package flow

import (
	"time"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Call is a model call as the gate judged it.
type Call struct {
	Purpose    Purpose `json:"purpose"`
	Provider   string  `json:"provider"`
	Model      string  `json:"model"`
	AuthOrigin string  `json:"auth_origin"`
	// MaxOutputTokens of zero means that no limit was sent.
	MaxOutputTokens int            `json:"max_output_tokens"`
	Thinking        bool           `json:"thinking"`
	ThinkLevel      contract.Level `json:"think_level,omitempty"`
	// UnenforcedLimit means that the runtime could not enforce the limit.
	UnenforcedLimit   bool `json:"unenforced_limit,omitempty"`
	OmittedToolImages int  `json:"omitted_tool_images,omitempty"`
	// Irregular is the violation for which any contract would have kept the request's bytes back.
	Irregular string `json:"irregular,omitempty"`
	// Contracts holds the hash of each contract in force.
	Contracts []string `json:"contracts"`
}

// Ref returns the model that was asked for.
func (c *Call) Ref() runtimes.ModelRef {
	return runtimes.ModelRef{Provider: c.Provider, Model: c.Model}
}

// Route returns the call as a contract sees it.
func (c *Call) Route() contract.Route {
	return contract.Route{
		Model:           contract.Model{Provider: c.Provider, ID: c.Model},
		Provider:        c.Provider,
		AuthOrigin:      c.AuthOrigin,
		Thinking:        c.Thinking,
		ThinkingLevel:   c.ThinkLevel,
		MaxOutputTokens: c.MaxOutputTokens,
	}
}

// Spend is what a call used.
type Spend struct {
	Usage       runtimes.Usage `json:"usage"`
	UsageSource UsageSource    `json:"usage_source"`
	Cost        Cost           `json:"cost"`
	// Surcharge is what a budget adds, in USD, for cached tokens that have no price of their own.
	Surcharge float64 `json:"surcharge,omitzero"`
}

// Charge returns what the call takes from a budget.
func (s Spend) Charge() Budget { return Budget{Tokens: s.Usage.Total(), USD: s.Cost.USD + s.Surcharge} }

// UsageSource says where a count of tokens comes from.
type UsageSource string

// The sources of usage.
const (
	UsageReported UsageSource = "reported"
	// UsageEstimated means that the provider reported none, and four bytes were taken for a token.
	UsageEstimated UsageSource = "estimated"
)

// A LedgerEntry is one attempt to call a model. It holds no prompt, output or error message.
type LedgerEntry struct {
	RequestID string `json:"request_id"`
	Worker    string `json:"worker"`
	Call
	Started time.Time `json:"started"`

	// The rest is unset while the call is under way.
	Ended   time.Time   `json:"ended,omitzero"`
	Outcome CallOutcome `json:"outcome,omitempty"`
	// Violation is the rule that kept the call from being sent.
	Violation   string `json:"violation,omitempty"`
	ErrorCode   Code   `json:"error_code,omitempty"`
	ServedModel string `json:"served_model,omitempty"`
	*Spend
	// LimitBreached means that the provider wrote more than the limit that it was sent.
	LimitBreached bool `json:"limit_breached,omitzero"`
}

// Clip returns an entry with a shorter name for the served model, the one part that has no bound.
func (e LedgerEntry) Clip(maxBytes int) LedgerEntry {
	e.ServedModel = Clip(e.ServedModel, maxBytes)
	return e
}

// Recheck returns the [*contract.Violation] for which a contract would have denied the call. A call
// that was denied left no worker, and breaks no contract.
func (e *LedgerEntry) Recheck(c *contract.Contract) error {
	if e.Outcome == CallDenied || e.Violation != "" {
		return nil
	}
	switch err := c.Assert(e.Route()); {
	case err != nil:
		return err
	case e.MaxOutputTokens == 0:
		return &contract.Violation{Code: contract.InvalidRequestLimit, Message: "the call had no output limit"}
	case e.Irregular != "":
		return &contract.Violation{Code: contract.Code(e.Irregular), Message: "the request had fields that no contract allows"}
	}
	return nil
}

// An AuditQuery asks for a run's ledger, skipping the first After entries.
type AuditQuery struct {
	RunID string `json:"run_id"`
	After int    `json:"after,omitzero"`
}

// An AuditPage holds ledger entries, oldest first.
type AuditPage struct {
	Calls []LedgerEntry `json:"calls"`
	Next  int           `json:"next"`
	More  bool          `json:"more"`
}
