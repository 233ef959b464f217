package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/anthropic"
	"github.com/flowfleet/flowfleet/runtimes/bridge"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/codex"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
	"github.com/flowfleet/flowfleet/runtimes/openairesponses"
	"github.com/flowfleet/flowfleet/runtimes/opencode"
)

// The APIs that a provider can have.
const (
	APIOpenAIChat      = openaichat.API
	APIOpenAIResponses = openairesponses.API
	APIAnthropic       = anthropic.API
	APIClaudeCode      = claudecode.API
	APICodex           = codex.API
	APIOpenCode        = opencode.API
	APIProcess         = bridge.API
	APIReplay          = "replay"
)

var (
	httpAPIs    = []string{APIOpenAIChat, APIOpenAIResponses, APIAnthropic}
	programAPIs = []string{APIClaudeCode, APICodex, APIOpenCode, APIProcess}
)

// Config describes one provider.
type Config struct {
	// Preset supplies the settings that are left out. Empty means the preset of the provider's own
	// name, if there is one.
	Preset string
	// API is the preset's if empty, or else [APIOpenAIChat].
	API string
	// AuthOrigin is the name that contracts check. Empty means the provider's.
	AuthOrigin string
	// Timeout is the longest wait for a server's reply to begin or to grow, or for a program to end.
	Timeout time.Duration
	// AllowUnenforcedLimit lets a contract pass though the runtime cannot enforce its output limit.
	AllowUnenforcedLimit bool
	// Limits are passed on to the provider's caller.
	Limits runtimes.Limits
	// Models override what the catalog or the server says.
	Models map[string]runtimes.ModelFacts

	// These are for a server.

	BaseURL string
	// APIKeyEnv names the variable that holds the key. It is read for each call.
	APIKeyEnv string
	Headers   map[string]string
	// ExtraBody is a JSON object whose fields go in every request.
	ExtraBody     jsontext.Value
	NoPromptCache bool
	// LimitField and ReasoningField override those of the preset's [openaichat.Dialect].
	LimitField, ReasoningField string

	// These are for a program, as in process.Config.

	Command          []string
	Dir              string
	Env              map[string]string
	StructuredOutput string

	// File is the recording for [APIReplay].
	File string
}

// An entry is a provider's settings, with its API settled, and the preset that lies under them.
type entry struct {
	Config
	name   string
	preset preset
}

func resolve(name string, c Config) entry {
	p := presets[cmp.Or(c.Preset, name)]
	c.API = cmp.Or(c.API, p.api, APIOpenAIChat)
	// A server may speak several APIs at one address. Otherwise, another API is another provider.
	if c.API != p.api && (!slices.Contains(httpAPIs, c.API) || !slices.Contains(httpAPIs, p.api)) {
		p = preset{}
	}
	return entry{Config: c, name: name, preset: p}
}
