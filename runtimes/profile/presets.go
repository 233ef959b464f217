package profile

import (
	"maps"
	"slices"
	"strings"

	"charm.land/catwalk/pkg/catwalk"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/internal/local"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
)

// A preset is a provider that works without configuration.
type preset struct {
	api     string
	baseURL string
	// urlEnv names a variable that replaces baseURL. toURL, if set, converts its value.
	urlEnv string
	toURL  func(string) (string, error)

	keyEnv      string
	keyHeader   string
	keyOptional bool
	// keyCheck is a path that costs nothing and needs the key, if the list of models does not.
	keyCheck string

	dialect openaichat.Dialect
	hints   endpoint.Hints
	listing listing

	// A hosted provider's models are in the catalog. A local server is asked.
	catalog catwalk.InferenceProvider
	local   *local.Server
}

// A listing says how far a server's list of models can be trusted.
type listing uint8

const (
	listsIfItCan    listing = iota // an empty list is a lack of support
	listsAll                       // an empty list is the truth
	listsNoVariants                // NAME:VARIANT is served if NAME is listed
	listsOthers                    // requests name deployments, which are not listed
)

var presets = map[string]preset{
	"openai": {
		api: APIOpenAIChat, baseURL: "https://api.openai.com/v1", urlEnv: "OPENAI_BASE_URL", keyEnv: "OPENAI_API_KEY",
		dialect: openaichat.Dialect{LimitField: openaichat.MaxCompletionTokens, PlainIDs: true},
		hints:   endpoint.Hints{Address: "check the network, and OPENAI_BASE_URL if it is set"},
		catalog: catwalk.InferenceProviderOpenAI,
	},
	"anthropic": {
		api: APIAnthropic, baseURL: "https://api.anthropic.com/v1", urlEnv: "ANTHROPIC_BASE_URL", toURL: endingIn("/v1"),
		keyEnv:  "ANTHROPIC_API_KEY",
		hints:   endpoint.Hints{Address: "check the network, and ANTHROPIC_BASE_URL if it is set"},
		catalog: catwalk.InferenceProviderAnthropic,
	},
	"azure": {
		api: APIOpenAIChat, urlEnv: "AZURE_OPENAI_ENDPOINT", toURL: endingIn("/openai/v1"),
		keyEnv: "AZURE_OPENAI_API_KEY", keyHeader: "Api-Key",
		dialect: openaichat.Dialect{LimitField: openaichat.MaxCompletionTokens, PlainIDs: true},
		hints:   endpoint.Hints{Address: "check the network, and AZURE_OPENAI_ENDPOINT", Model: "use the name of a deployment"},
		listing: listsOthers, catalog: catwalk.InferenceProviderAzure,
	},
	"gemini": {
		api: APIOpenAIChat, baseURL: "https://generativelanguage.googleapis.com/v1beta/openai", keyEnv: "GEMINI_API_KEY",
		dialect: openaichat.Dialect{
			NoSeed:           true,
			StandInSignature: jsontext.Value(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`),
		},
		catalog: catwalk.InferenceProviderGemini,
	},
	"openrouter": {
		api: APIOpenAIChat, baseURL: "https://openrouter.ai/api/v1", keyEnv: "OPENROUTER_API_KEY", keyCheck: "key",
		dialect: openaichat.Dialect{
			ReasoningField: openaichat.ReasoningDetails, Thinking: openaichat.ThinkByObject, CachePrefix: "anthropic/",
		},
		listing: listsNoVariants, catalog: catwalk.InferenceProviderOpenRouter,
	},
	"groq": {
		api: APIOpenAIChat, baseURL: "https://api.groq.com/openai/v1", keyEnv: "GROQ_API_KEY",
		dialect: openaichat.Dialect{LimitField: openaichat.MaxCompletionTokens},
		catalog: catwalk.InferenceProviderGROQ,
	},
	"deepseek": {
		api: APIOpenAIChat, baseURL: "https://api.deepseek.com/v1", keyEnv: "DEEPSEEK_API_KEY",
		dialect: openaichat.Dialect{
			ReasoningField: openaichat.ReasoningContent, Thinking: openaichat.ThinkBySwitch, PlainIDs: true, NoSchema: true, NoSeed: true,
		},
		catalog: "deepseek",
	},

	"ollama": {
		api: APIOpenAIChat, baseURL: "http://127.0.0.1:11434/v1", urlEnv: "OLLAMA_HOST", toURL: ollamaURL,
		dialect: openaichat.Dialect{ReasoningField: openaichat.Reasoning, ToolChoice: openaichat.ChoiceIgnored},
		hints: endpoint.Hints{
			Address: "start it with `ollama serve`, or set OLLAMA_HOST to where it runs",
			Model:   "get it with `ollama pull {model}`",
		},
		listing: listsAll, local: local.Ollama,
	},
	"vllm": {
		api: APIOpenAIChat, baseURL: "http://127.0.0.1:8000/v1", keyEnv: "VLLM_API_KEY", keyOptional: true,
		dialect: openaichat.Dialect{ReasoningField: openaichat.Reasoning, Thinking: openaichat.ThinkByTemplate},
		hints:   endpoint.Hints{Address: "start it with `vllm serve MODEL`, or give the provider a base_url"},
		local:   local.VLLM,
	},
	"llamacpp": {
		api: APIOpenAIChat, baseURL: "http://127.0.0.1:8080/v1", keyEnv: "LLAMA_API_KEY", keyOptional: true, keyCheck: "../props",
		dialect: openaichat.Dialect{
			ReasoningField: openaichat.ReasoningContent, Thinking: openaichat.ThinkByTemplate, ToolChoice: openaichat.ChoiceByMode,
		},
		hints: endpoint.Hints{Address: "start it with `llama-server --model FILE`, or give the provider a base_url"},
		local: local.LlamaCpp,
	},
	"lmstudio": {
		api: APIOpenAIChat, baseURL: "http://127.0.0.1:1234/v1", keyEnv: "LM_API_TOKEN", keyOptional: true,
		dialect: openaichat.Dialect{ToolChoice: openaichat.ChoiceByMode},
		hints:   endpoint.Hints{Address: "start it with `lms server start`, or give the provider a base_url"},
		local:   local.LMStudio,
	},

	APIClaudeCode: {api: APIClaudeCode},
	APICodex:      {api: APICodex},
	APIOpenCode:   {api: APIOpenCode},
}

// IsPreset reports whether a provider of this name exists without being configured.
func IsPreset(name string) bool {
	_, ok := presets[name]
	return ok
}

func presetNames() string { return strings.Join(slices.Sorted(maps.Keys(presets)), ", ") }

// endingIn converts a variable that, for the provider's own tools, names only the root.
func endingIn(path string) func(string) (string, error) {
	return func(value string) (string, error) {
		return strings.TrimSuffix(strings.TrimRight(value, "/"), path) + path, nil
	}
}
