package config

import "github.com/flowfleet/flowfleet/harness/tools"

type mcpSection struct{}

func (c *Config) addMCP(_ string, v value) error { return v.errorf("not supported by this version") }

// Sources returns the MCP servers.
func (c *Config) Sources() ([]tools.Source, error) { return nil, nil }
