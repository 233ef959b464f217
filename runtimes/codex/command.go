package codex

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// catalog replaces the CLI's list of models with one that has none of use. A listed model is given
// tools that no setting removes, such as apply_patch, and an unlisted one is given none.
const catalog = `{"models":[{"slug":"flowfleet-placeholder","display_name":"","base_instructions":"",
"visibility":"none","priority":0,"supported_in_api":false,"supported_reasoning_levels":[],"support_verbosity":false,
"shell_type":"disabled","experimental_supported_tools":[],"truncation_policy":{"mode":"tokens","limit":10000}}]}`

var (
	settings = []string{
		"model_provider=flowfleet", "approval_policy=never",
		// No tools.
		"web_search=disabled", "agents.enabled=false", "tools.experimental_request_user_input.enabled=false",
		// Nothing about this machine in the prompt.
		"skills.include_instructions=false", "include_environment_context=false",
		"include_permissions_instructions=false", "project_doc_max_bytes=0",
		// No other traffic.
		"analytics.enabled=false", "feedback.enabled=false", "check_for_update_on_startup=false",
	}
	disabledFeatures = []string{
		"shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "sleep_tool", "multi_agent",
		"goals", "hooks", "plugins", "apps", "daemon_updates", "model_catalog_lookup", "unbounded_connection_retries",
	}
)

// providerSetting defines a twin of the built-in provider, whose retries cannot be turned off. With
// no address, the CLI picks the one that goes with its login.
func providerSetting(address string) (string, error) {
	setting := `model_providers.flowfleet={name="OpenAI",wire_api="responses",requires_openai_auth=true,request_max_retries=0,stream_max_retries=0`
	if address == "" {
		return setting + "}", nil
	}
	quoted, err := jsontext.AppendQuote(nil, address) // A JSON string is a TOML string too.
	if err != nil {
		return "", fmt.Errorf("%s is not UTF-8", addressVariable)
	}
	return fmt.Sprintf("%s,base_url=%s}", setting, quoted), nil
}

func prepare(task *cli.Task, call *process.Call, provider string) error {
	call.Args = []string{
		"exec", "--json", "--color", "never", "--ephemeral", "--sandbox", "read-only",
		"--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", "--model", task.Model,
	}
	if task.Parsed != nil {
		if err := checkStrict(task.Parsed, ""); err != nil {
			return err
		}
		call.Args = append(call.Args, "--output-schema", call.File("schema.json", task.Schema))
	}
	own := []string{
		provider,
		"model_catalog_json=" + call.File("catalog.json", []byte(catalog)),
		"model_instructions_file=" + call.File("system.txt", []byte(task.System)),
	}
	switch task.ThinkLevel {
	case "":
	case "off":
		own = append(own, "model_reasoning_effort=none")
	default:
		own = append(own, "model_reasoning_effort="+task.ThinkLevel)
	}
	for _, setting := range slices.Concat(settings, own) {
		call.Args = append(call.Args, "--config", setting)
	}
	for _, feature := range disabledFeatures {
		call.Args = append(call.Args, "--disable", feature)
	}
	call.Args = append(call.Args, "-")

	// It answers a call of a tool that it lacks with another request, as often as the model likes.
	call.Retrying = func(line []byte) bool { return bytes.Contains(line, []byte("tools::router: error=unsupported")) }

	// $name in a prompt sends that skill's file to the provider, and no setting stops it. The
	// conversation is JSON, in which the escape means the same.
	call.Stdin = bytes.ReplaceAll(call.Stdin, []byte("$"), []byte(`\u0024`))
	return nil
}
