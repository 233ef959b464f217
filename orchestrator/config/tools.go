package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/harness/tools"
)

var claims = map[string]tools.Claim{"shared": tools.Shared, "paths": tools.Paths, "global": tools.Global}

// unsupportedTools are built-in tools of the format that this version lacks.
var unsupportedTools = []string{"write_file", "edit_file", "shell"}

// toolSettings are what an entry may say about any tool. A zero field says nothing.
type toolSettings struct {
	description string
	claim       *tools.Claim
	idempotent  bool
	timeout     time.Duration
}

// A command is a tool's program, with its environment not yet expanded.
type command struct {
	tools.CommandConfig
	env map[string]template
}

// Tools returns the built-in tools as the file adjusts them, and then its commands. A command with
// the name of a built-in tool replaces it.
func (c *Config) Tools() ([]tools.Tool, error) {
	commands, err := c.Commands()
	if err != nil {
		return nil, err
	}
	builtins, err := c.builtins()
	if err != nil {
		return nil, err
	}
	var all []tools.Tool
	for _, tool := range builtins {
		if slices.ContainsFunc(commands, func(cmd tools.CommandConfig) bool { return cmd.Name == tool.Name }) {
			continue
		}
		s := c.adjustments[tool.Name]
		tool.Description = cmp.Or(s.description, tool.Description)
		tool.Claim = *cmp.Or(s.claim, &tool.Claim)
		tool.Idempotent = cmp.Or(s.idempotent, tool.Idempotent)
		tool.Timeout = cmp.Or(s.timeout, tool.Timeout)
		all = append(all, tool)
	}
	for _, cmd := range commands {
		all = append(all, tools.Command(cmd))
	}
	return all, nil
}

// Commands returns the tools that are programs, in the file's order, with ${VAR} expanded in their
// env. Each runs in the file's folder.
func (c *Config) Commands() ([]tools.CommandConfig, error) {
	configs := make([]tools.CommandConfig, len(c.commands))
	for i, cmd := range c.commands {
		env, err := expandAll(cmd.env, c.getenv)
		if err != nil {
			return nil, err
		}
		configs[i] = cmd.CommandConfig
		configs[i].Env = env
	}
	return configs, nil
}

func (c *Config) addTool(name string, v value) error {
	var (
		s   toolSettings
		cmd command
	)
	err := v.decode(keys{
		"command":      into(&cmd.Argv, c.argv),
		"input_schema": into(&cmd.InputSchema, value.schema),
		"env":          into(&cmd.env, mapOf(checkEnvName, value.template)),
		"description":  into(&s.description, value.prose),
		"claim":        into(&s.claim, optional(oneOf(claims))),
		"idempotent":   into(&s.idempotent, value.boolean),
		"timeout":      into(&s.timeout, value.duration),
	}, "approval", "reuse")
	if err != nil {
		return err
	}
	if cmd.Argv == nil {
		c.adjustments[name] = s
		return checkAdjustment(name, v)
	}
	cmd.Name, cmd.Dir = name, c.dir
	cmd.Description, cmd.Idempotent, cmd.Timeout = s.description, s.idempotent, s.timeout
	if s.claim != nil {
		cmd.Claim = *s.claim
	}
	c.commands = append(c.commands, cmd)
	return nil
}

// checkAdjustment checks an entry that has no command.
func checkAdjustment(name string, v value) error {
	if slices.Contains(unsupportedTools, name) {
		return v.errorf("this built-in tool is not supported by this version")
	}
	if builtins := builtinNames(); !builtins[name] {
		return v.errorf("has no command, and is none of the built-in tools: %s", listKeys(builtins))
	}
	for _, key := range []string{"input_schema", "env"} {
		if field, ok := v.get(key); ok {
			return field.errorf("only a tool with a command may have this")
		}
	}
	return nil
}

func builtinNames() map[string]bool {
	names := map[string]bool{}
	for _, tool := range tools.Builtins() {
		names[tool.Name] = true
	}
	return names
}

func (c *Config) argv(v value) ([]string, error) {
	if v.kind != listKind || len(v.members) == 0 {
		return nil, v.errorf("must be a list of a program and its arguments, such as [./refund.sh, --live]; no shell reads it")
	}
	argv, err := listOf(value.verbatim)(v)
	if err != nil {
		return nil, err
	}
	if program := argv[0]; program == "" {
		return nil, v.errorf("the program's name cannot be empty")
	} else if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		first := v.members[0]
		argv[0], err = c.path(value{v.item(0, first.line), first.node})
	}
	return argv, err
}

func checkEnvName(name string) error {
	if name == "" || strings.ContainsAny(name, "= \x00") {
		return errors.New("cannot be empty, or hold = or a space; write NAME: value")
	}
	return nil
}
