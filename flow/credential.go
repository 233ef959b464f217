package flow

// A Credential is a secret and what its holder may do.
type Credential struct {
	Name string
	Role Role
	// Tenant is set for [RoleTenant] and [RoleApprover].
	Tenant string
	Secret string
}

// Role is a set of permissions.
type Role string

// The roles.
const (
	RoleTenant   Role = "tenant"
	RoleApprover Role = "approver"
	RoleWorker   Role = "worker"
	RoleOperator Role = "operator"
)
