package runtimes

// Capabilities is what a runtime declares of itself. The zero value promises nothing.
type Capabilities struct {
	// OutputLimit says how well [Request.MaxOutputTokens] is enforced.
	OutputLimit Fidelity
	// StructuredTools says how a chosen tool's schema, or [Request.OutputSchema], reaches the model.
	StructuredTools Fidelity
	// FreeToolChoice means that the model can decide whether to call a tool, and which. An agent's
	// loop needs that.
	FreeToolChoice bool
	// Streaming means that deltas arrive while the model writes, and not all at the end.
	Streaming bool
	// Images means that the runtime can carry images, to a model that can see them.
	Images bool
	// Abort means that cancelling a call stops the work.
	Abort bool
	// Usage means that token counts are passed on, if the provider reports them.
	Usage bool
	// MaxBatchSize is positive if, and only if, the runtime is a [Batcher].
	MaxBatchSize int
}

// Fidelity says how truly a runtime does what it is asked.
type Fidelity uint8

// The degrees of fidelity.
const (
	// Unavailable means that the runtime has no way to do it.
	Unavailable Fidelity = iota
	// Approximated means that it makes a best effort to keep an output limit.
	Approximated
	// Native means that the provider itself is told to do it.
	Native
	// Prompted means that a schema is only shown to the model, and the reply checked afterwards.
	Prompted
)

// String returns the name in lower case.
func (f Fidelity) String() string {
	if f > Prompted {
		return "unknown"
	}
	return [...]string{"unavailable", "approximated", "native", "prompted"}[f]
}
