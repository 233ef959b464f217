package config

import "github.com/flowfleet/flowfleet/flow"

// Workspaces returns the directories that requests may name, by tenant and then by name. They are
// on the workers, so nothing has checked that they exist.
func (c *Config) Workspaces() map[string]map[string]string {
	dirs := map[string]map[string]string{}
	for name, tenant := range c.Registry.Tenants {
		if len(tenant.Workspaces) > 0 {
			dirs[name] = tenant.Workspaces
		}
	}
	return dirs
}

func (c *Config) addTenant(name string, v value) error {
	var tenant flow.Tenant
	err := v.decode(keys{
		"agents":         into(&tenant.Agents, c.tenantAgents),
		"contract":       into(&tenant.Contract, c.contractFile),
		"workspaces":     into(&tenant.Workspaces, mapOf(flow.CheckName, c.path)),
		"budget":         into(&tenant.Budget, value.allowance),
		"max_concurrent": into(&tenant.MaxConcurrent, value.limit),
	})
	c.Registry.Tenants[name] = tenant
	return err
}

func (v value) allowance() (allowance flow.Allowance, err error) {
	known := budgetKeys(&allowance.Budget)
	known["per"] = func(v value) error {
		allowance.Per = flow.Period(v.text)
		return v.wrap(allowance.Per.Check())
	}
	if err = v.decode(known); err == nil && allowance.Budget == (flow.Budget{}) {
		err = v.errorf("needs usd or tokens; leave the key out for no budget")
	}
	return allowance, err
}

func (c *Config) tenantAgents(v value) ([]string, error) {
	if v.null() {
		return nil, v.errorf("has no value; write [] for no agents, or leave the key out for all")
	}
	return listOf(noting(&c.agentRefs))(v)
}
