package config

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/tools"
)

var claims = map[string]tools.Claim{"shared": tools.Shared, "paths": tools.Paths, "global": tools.Global}

// toolSettings are what an entry may say about any tool. A zero field says nothing.
type toolSettings struct {
	source            value
	description       string
	claim             *tools.Claim
	paths             []string
	idempotent, reuse *bool
	approval          bool
	timeout           time.Duration
}

func (s toolSettings) apply(tool *tools.Tool) {
	tool.Description = cmp.Or(s.description, tool.Description)
	tool.Idempotent = *cmp.Or(s.idempotent, &tool.Idempotent)
	tool.Reuse = *cmp.Or(s.reuse, &tool.Reuse)
	tool.Approval = s.approval || tool.Approval
	tool.Timeout = cmp.Or(s.timeout, tool.Timeout)
	if s.claim != nil {
		tool.Claim, tool.Unverified = *s.claim, false
	}
	if s.paths != nil {
		tool.Paths = s.pathsIn
	}
}

// pathsIn returns the paths in a call's arguments, or none, which claims everything, if one is
// missing: the tool may have a default of its own.
func (s toolSettings) pathsIn(args jsontext.Value) (paths []string) {
	var fields map[string]jsontext.Value
	if json.Unmarshal(args, &fields) != nil {
		return nil
	}
	for _, name := range s.paths {
		field := fields[name]
		if field.Kind() != '[' {
			field = slices.Concat([]byte("["), field, []byte("]"))
		}
		var some []string
		if json.Unmarshal(field, &some) != nil || len(some) == 0 || slices.Contains(some, "") {
			return nil
		}
		paths = append(paths, some...)
	}
	return paths
}

// A command is a tool's program, with its environment not yet expanded.
type command struct {
	tools.CommandConfig
	env      map[string]template
	settings toolSettings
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
		if !slices.ContainsFunc(commands, func(cmd tools.CommandConfig) bool { return cmd.Name == tool.Name }) {
			c.adjustments[tool.Name].apply(&tool)
			all = append(all, tool)
		}
	}
	for i, cmd := range commands {
		tool := tools.Command(cmd)
		c.commands[i].settings.apply(&tool)
		all = append(all, tool)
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
		s       = toolSettings{source: v}
		cmd     command
		service bool
	)
	err := v.decode(keys{
		"command":      into(&cmd.Argv, c.argv),
		"input_schema": into(&cmd.InputSchema, value.schema),
		"env":          into(&cmd.env, mapOf(checkEnvName, value.template)),
		"description":  into(&s.description, value.prose),
		"claim":        into(&s.claim, optional(oneOf(claims))),
		"paths":        into(&s.paths, listOf(value.word)),
		"idempotent":   into(&s.idempotent, optional(value.boolean)),
		"reuse":        into(&s.reuse, optional(value.boolean)),
		"approval":     into(&s.approval, value.boolean),
		"timeout":      into(&s.timeout, value.duration),
		"service":      into(&service, value.boolean),
	})
	switch {
	case err != nil:
		return err
	case service && len(v.members) > 1:
		return v.errorf("a tenant's service describes its own tools, so service: true must stand alone")
	case service:
		c.mcp.serviceTools = append(c.mcp.serviceTools, name)
		return nil
	case s.paths != nil && (s.claim == nil || *s.claim != tools.Paths):
		return v.refuse("only a tool with claim: paths may have this", "paths")
	case cmd.Argv == nil:
		c.adjustments[name] = s
		return nil
	}
	cmd.Name, cmd.Dir, cmd.settings = name, c.dir, s
	cmd.Description, cmd.Timeout = s.description, s.timeout
	cmd.Claim, cmd.Idempotent = *cmp.Or(s.claim, new(tools.Global)), *cmp.Or(s.idempotent, new(false))
	c.commands = append(c.commands, cmd)
	return nil
}

// checkAdjustments checks the entries that have no command, once the MCP servers are known.
func (c *Config) checkAdjustments() error {
	byLine := func(a, b string) int {
		return cmp.Or(c.adjustments[a].source.line-c.adjustments[b].source.line, strings.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(c.adjustments), byLine) {
		v := c.adjustments[name].source
		if builtins := builtinNames(); !builtins[name] && c.serverOf(name) == "" {
			return v.errorf("has no command, and is none of the built-in tools: %s; nor does it begin with an MCP server's name", listKeys(builtins))
		}
		if err := v.refuse("only a tool with a command may have this", "input_schema", "env"); err != nil {
			return err
		}
	}
	return nil
}

// refuse returns an error at the first of the keys that a map has.
func (v value) refuse(why string, keys ...string) error {
	for _, key := range keys {
		if field, ok := v.get(key); ok {
			return field.errorf("%s", why)
		}
	}
	return nil
}

// builtinNames does not ask [Config.builtins], which may need the worker's environment.
func builtinNames() map[string]bool {
	names := map[string]bool{}
	for _, tool := range tools.Builtins() {
		names[tool.Name] = true
	}
	return names
}

// ownTools returns the names of the built-in tools and the commands.
func (c *Config) ownTools() map[string]bool {
	names := builtinNames()
	for _, cmd := range c.commands {
		names[cmd.Name] = true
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
