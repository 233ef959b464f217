package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/flowfleet/flowfleet/bus/auth"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/orchestrator/config"
)

type permissionsCmd struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The config file, for its auth section."`
}

func (c *permissionsCmd) Run(g *globals) error {
	file, err := config.Load(c.Config, os.LookupEnv)
	if err != nil {
		return err
	}
	credentials, err := file.Credentials()
	if err != nil {
		return err
	}
	if len(credentials) == 0 { // NATS would take an empty list for no authentication
		return fmt.Errorf("%s lists no users under auth", c.Config)
	}
	if !slices.ContainsFunc(credentials, func(c flow.Credential) bool { return c.Role == flow.RoleOperator }) {
		progress("no user has the role operator, which a coordinator needs on an outside NATS")
	}
	authorization, err := auth.Authorize(credentials)
	if err != nil {
		return err
	}
	if g.JSON {
		return printJSON(map[string]auth.Authorization{"authorization": authorization})
	}
	_, err = fmt.Print(authorization.Config())
	return err
}
