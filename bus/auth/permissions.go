package auth

import (
	"fmt"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// Permissions are the subjects that a user may use.
type Permissions struct {
	Publish   Subjects `json:"publish"`
	Subscribe Subjects `json:"subscribe"`
	// Responses lets the user answer each request that it receives.
	Responses *Responses `json:"allow_responses,omitzero"`
}

// Subjects are those that match Allow and not Deny.
type Subjects struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny,omitempty"`
}

// Responses says how often, and for how long, a request may be answered.
type Responses struct {
	Max     int    `json:"max"`
	Expires string `json:"expires"`
}

func permissionsOf(credential flow.Credential) (Permissions, error) {
	switch credential.Role {
	case flow.RoleTenant, flow.RoleApprover:
		if err := flow.CheckName(credential.Tenant); err != nil {
			return Permissions{}, fmt.Errorf("the tenant's name %w", err)
		}
		return tenantPermissions(credential), nil
	case flow.RoleWorker:
		return workerPermissions(), nil
	case flow.RoleOperator:
		return Permissions{Publish: Subjects{Allow: []string{">"}}, Subscribe: Subjects{Allow: []string{">"}}}, nil
	}
	return Permissions{}, fmt.Errorf("there is no role %q", credential.Role)
}

// tenantPermissions never lets a tenant's users publish where any of them can subscribe. NATS lets a
// sender name any reply subject, and lets whoever may respond write there, so one message from a user
// to itself or a colleague would open every subject of the fleet.
func tenantPermissions(credential flow.Credential) Permissions {
	var p Permissions
	tenant := credential.Tenant
	for _, verb := range credential.Role.Verbs() {
		p.Publish.Allow = append(p.Publish.Allow, bus.APISubject(tenant, verb))
	}
	p.Subscribe.Allow = []string{bus.InboxPrefix(tenant) + ">", bus.EventsSubject(tenant, ">"), bus.OutcomeSubject(tenant, ">")}
	if credential.Role == flow.RoleTenant {
		p.Subscribe.Allow = append(p.Subscribe.Allow, toolSubjects(tenant))
		p.Responses = &Responses{Max: 1, Expires: "24h"} // the default is two minutes, which a tool can outlast
	}
	return p
}

func workerPermissions() Permissions {
	announced := []string{bus.EventsSubject("*", ">"), bus.OutcomeSubject("*", ">")}
	return Permissions{
		Publish: Subjects{
			Allow: append([]string{"_fleet.>", "_INBOX.>", "$JS.>", toolSubjects("*")}, announced...),
			Deny:  []string{"$JS.API.STREAM.DELETE.>", "$JS.API.STREAM.UPDATE.>"},
		},
		Subscribe: Subjects{Allow: append([]string{"_fleet.>", "_INBOX.>"}, announced...)},
	}
}

func toolSubjects(tenant string) string { return "fleet.tools." + tenant + ".>" }
