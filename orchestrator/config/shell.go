package config

import "github.com/flowfleet/flowfleet/harness/tools"

type shellSection struct{}

func (c *Config) readShell(v value) error { return v.errorf("not supported by this version") }

func (c *Config) builtins() ([]tools.Tool, error) { return tools.Builtins(), nil }
