package flow

import "github.com/flowfleet/flowfleet/contract"

// A Tenant is one user of the fleet, with its own runs, sessions and queues.
type Tenant struct {
	// Agents are those that it may run. Nil means all.
	Agents   []string
	Contract *contract.Policy
	// Workspaces maps the names that its requests may use to directories on the workers.
	Workspaces map[string]string
	// MaxConcurrent bounds its runs that are on a worker at once, in each pool. Zero is no bound.
	MaxConcurrent int
	// Budget is for all its runs together. Unlike the rest, it is not pinned with a run.
	Budget Allowance
}
