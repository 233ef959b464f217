package flow

import (
	"log/slog"
	"slices"
)

// CodeForbidden is the refusal of a call that the caller's credential does not cover.
const CodeForbidden Code = "forbidden"

// A Credential is a secret and what its holder may do.
type Credential struct {
	Name string
	Role Role
	// Tenant is set for [RoleTenant] and [RoleApprover].
	Tenant string
	Secret string
}

// String leaves the secret out.
func (c Credential) String() string { return c.Name + " (" + string(c.Role) + ")" }

// LogValue leaves the secret out.
func (c Credential) LogValue() slog.Value { return slog.StringValue(c.String()) }

// May reports whether the holder may call a verb for a tenant.
func (c Credential) May(tenant string, verb Verb) bool {
	return c.Role == RoleOperator || c.Tenant == tenant && slices.Contains(c.Role.Verbs(), verb)
}

// Role is a set of permissions.
type Role string

// The roles.
const (
	// RoleTenant does everything for one tenant but approve, so that no program passes its own checks.
	RoleTenant Role = "tenant"
	// RoleApprover reads one tenant's runs and decides their approvals.
	RoleApprover Role = "approver"
	// RoleWorker uses the store, and not the API.
	RoleWorker Role = "worker"
	// RoleOperator may do anything. A coordinator on an outside NATS has it.
	RoleOperator Role = "operator"
)

// Verbs returns what a role that belongs to one tenant may call. A verb that is not listed here is
// the operator's alone.
func (r Role) Verbs() []Verb {
	reading := []Verb{
		VerbGet, VerbAnswer, VerbEvents, VerbOutcomes, VerbList, VerbTranscript, VerbAudit,
		VerbFiles, VerbBlobGet, VerbUsage, VerbAgents, VerbWorkers,
	}
	switch r {
	case RoleTenant:
		return append(reading, VerbSubmit, VerbRun, VerbCancel, VerbDelete, VerbBlobPut)
	case RoleApprover:
		return append(reading, VerbApprove)
	default:
		return nil
	}
}
