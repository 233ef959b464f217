// Package verify judges a model's reply before the run acts on it or ends with it. No verifier
// calls a model.
package verify

// A Verdict is a verifier's judgement. The zero Verdict lets the reply pass.
type Verdict struct {
	Action Action
	Reason string
}

// An Action is what a verdict asks for. A greater one overrules a lesser.
type Action int

// The actions.
const (
	Pass Action = iota
	// Veto sends the reply back to the model, with the reason.
	Veto
	// Halt ends the run.
	Halt
)
