package opencode

import (
	"cmp"
	"errors"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// settingsVariable holds settings that override those in the CLI's files.
	settingsVariable = "OPENCODE_CONFIG_CONTENT"
	agentName        = "flowfleet"
)

// settings are the members of the JSON object in settingsVariable.
type settings map[string]jsontext.Value

type agent struct {
	Mode       string            `json:"mode"`
	Prompt     string            `json:"prompt"`
	Permission map[string]string `json:"permission"`
}

// parseSettings reads the operator's own settings, to which ours are added.
func parseSettings(text string) (settings, error) {
	var s settings
	if json.Unmarshal([]byte(cmp.Or(text, "{}")), &s) != nil || s == nil {
		return nil, errors.New(settingsVariable + " must be a JSON object") // The error could quote a key.
	}
	return s, nil
}

// withAgent adds an agent that has no tools. Its prompt has to be in a file: in the settings
// themselves, the CLI would expand any {file:PATH} or {env:NAME} in it.
func (s settings) withAgent(promptFile string) (string, error) {
	agents, err := json.Marshal(map[string]agent{
		agentName: {Mode: "primary", Prompt: "{file:" + promptFile + "}", Permission: map[string]string{"*": "deny"}},
	})
	if err != nil {
		return "", err
	}
	s = maps.Clone(s)
	s["agent"], s["share"], s["snapshot"] = agents, jsontext.Value(`"disabled"`), jsontext.Value("false")
	text, err := json.Marshal(s)
	return string(text), err
}
