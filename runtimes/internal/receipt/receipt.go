// Package receipt checks what another program says of a model call that it made for us.
package receipt

import (
	"fmt"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Settle drops the figures in a result that cannot be true, says where its model's name is from,
// and warns if more was written than limit allows.
func Settle(result *runtimes.Result, model string, limit int) {
	result.Usage = Plausible(result.Usage)
	if result.CostUSD != nil && *result.CostUSD < 0 {
		result.CostUSD = nil
	}
	switch {
	case result.Model == "":
		result.Model, result.ModelSource = model, runtimes.ModelConfigured
	case result.ModelSource != runtimes.ModelConfigured:
		result.ModelSource = runtimes.ModelReported
	}
	if limit > 0 && result.Usage.Output > limit {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("OUTPUT_TOKEN_LIMIT_NOT_ENFORCED: requested %d, observed %d", limit, result.Usage.Output))
	}
}

// Plausible returns u without its negative counts.
func Plausible(u runtimes.Usage) runtimes.Usage {
	for _, count := range []*int{&u.Input, &u.Output, &u.CacheRead, &u.CacheCreation, &u.Reasoning} {
		*count = max(*count, 0)
	}
	return u
}

// Misfit is the failure of a reply that does not fit its schema. It does not say how, because that
// would quote the model.
func Misfit(program string) *runtimes.Failure {
	return &runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true, Message: program + " gave no value that fits the schema"}
}
