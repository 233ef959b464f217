package config

import (
	"net/url"
	"strings"

	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/tools/mcp"
)

// maxServerNameBytes leaves room in a tool's name for the tool.
const maxServerNameBytes = 32

// An mcpSection is what the file says of tools that others serve.
type mcpSection struct {
	servers []mcpServer
	// serviceTools are the names that are declared to come from tenants' services.
	serviceTools []string
}

// An mcpServer is an entry of mcp, with its address, headers and env not yet expanded.
type mcpServer struct {
	mcp.Config
	url          template
	headers, env map[string]template
}

// Sources returns the MCP servers, in the file's order. None is started until it is used, and the
// caller must close any that it uses.
func (c *Config) Sources() ([]tools.Source, error) {
	configs, err := c.MCPServers()
	if err != nil {
		return nil, err
	}
	sources := make([]tools.Source, len(configs))
	for i, cfg := range configs {
		sources[i] = mcp.New(cfg)
	}
	return sources, nil
}

// MCPServers returns what the file says of each server and of its tools, with ${VAR} expanded.
func (c *Config) MCPServers() (configs []mcp.Config, err error) {
	for _, server := range c.mcp.servers {
		cfg := server.Config
		if cfg.URL, err = server.url.expand(c.getenv); err != nil {
			return nil, err
		}
		if cfg.Argv == nil && !isHTTP(cfg.URL) {
			return nil, server.url.at.errorf(notHTTP)
		}
		if cfg.Headers, err = expandAll(server.headers, c.getenv); err != nil {
			return nil, err
		}
		if cfg.Env, err = expandAll(server.env, c.getenv); err != nil {
			return nil, err
		}
		cfg.Adjust = map[string]func(*tools.Tool){}
		for name, settings := range c.adjustments {
			if c.serverOf(name) == cfg.Name {
				cfg.Adjust[name] = settings.apply
			}
		}
		for _, ref := range c.toolRefs {
			if c.serverOf(ref.name) == cfg.Name {
				cfg.Expect = append(cfg.Expect, ref.name)
			}
		}
		configs = append(configs, cfg)
	}
	return configs, nil
}

// serverOf returns the name of the server that would have a tool, or "".
func (c *Config) serverOf(tool string) (name string) {
	for _, server := range c.mcp.servers {
		if strings.HasPrefix(tool, server.Name+"_") && len(server.Name) > len(name) {
			name = server.Name
		}
	}
	if name != "" && c.ownTools()[tool] {
		return ""
	}
	return name
}

func (c *Config) addMCP(name string, v value) error {
	server := mcpServer{Config: mcp.Config{Name: name, Dir: c.dir}}
	err := v.decode(keys{
		"command":           into(&server.Argv, c.argv),
		"cwd":               into(&server.Dir, c.path),
		"env":               into(&server.env, mapOf(checkEnvName, value.template)),
		"url":               into(&server.url, value.template),
		"headers":           into(&server.headers, mapOf(checkHeaderName, value.header)),
		"trust_annotations": into(&server.TrustAnnotations, value.boolean),
		"timeout":           into(&server.Timeout, value.duration),
		"start_timeout":     into(&server.StartTimeout, value.duration),
	})
	if err != nil {
		return err
	}
	address := server.url.text
	switch {
	case len(name) > maxServerNameBytes:
		return v.errorf("a server's name begins those of its tools, so it may have at most %d characters", maxServerNameBytes)
	case (server.Argv == nil) == (address == ""):
		return v.errorf("must have either a command or a url")
	case server.Argv != nil:
		err = v.refuse("only a server with a url may have this", "headers")
	case !variable.MatchString(address) && !isHTTP(address):
		err = server.url.at.errorf(notHTTP)
	default:
		err = v.refuse("only a server with a command may have this", "env", "cwd")
	}
	c.mcp.servers = append(c.mcp.servers, server)
	return err
}

// notHTTP does not quote the address, which may hold a key.
const notHTTP = "must be an http or https URL, such as https://example.com/mcp"

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
