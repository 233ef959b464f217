package config

import (
	"context"
	"log/slog"
	"strconv"

	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/verify"
)

// A hook is a stop hook's program, with its environment not yet expanded.
type hook struct {
	config  tools.CommandConfig
	env     map[string]template
	lenient bool
}

// stopHooks returns a reader of an agent's hooks. A run is pinned with their names, and finds their
// programs on its worker.
func (c *Config) stopHooks(agent string) func(value) ([]string, error) {
	taken := map[string]bool{}
	return listOf(func(v value) (string, error) {
		h, name := hook{}, strconv.Itoa(len(taken)+1)
		err := v.decode(keys{
			"name":     into(&name, value.name),
			"command":  into(&h.config.Argv, c.argv),
			"env":      into(&h.env, mapOf(checkEnvName, value.template)),
			"timeout":  into(&h.config.Timeout, value.duration),
			"on_error": into(&h.lenient, oneOf(map[string]bool{"fail": false, "allow": true})),
		})
		switch {
		case err != nil:
			return "", err
		case taken[name]:
			return "", v.errorf("another of the agent's hooks is named %s", name)
		}
		taken[name], h.config.Name, h.config.Dir = true, agent+"/"+name, c.dir
		c.hooks = append(c.hooks, h)
		return h.config.Name, v.require("command")
	})
}

// StopHooks returns every agent's hooks, with ${VAR} expanded in their env.
func (c *Config) StopHooks() (hooks map[string]verify.Hook, err error) {
	hooks = map[string]verify.Hook{}
	for _, h := range c.hooks {
		if h.config.Env, err = expandAll(h.env, c.getenv); err != nil {
			return nil, err
		}
		ask := verify.Command(h.config)
		hooks[h.config.Name] = func(ctx context.Context, report verify.Report) (verify.Verdict, error) {
			verdict, err := ask(ctx, report)
			if err != nil && h.lenient && ctx.Err() == nil {
				slog.Warn("a stop hook failed, and on_error lets the run finish", "hook", h.config.Name, "error", err)
				return verify.Verdict{}, nil
			}
			return verdict, err
		}
	}
	return hooks, nil
}
