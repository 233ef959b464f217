package config

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

var harnessTools = []string{"subagent", "read_result"}

func newAgent(name string) flow.AgentDef {
	return flow.AgentDef{ID: name, MaxIterations: flow.DefaultMaxIterations}
}

func (c *Config) addAgents(v value) error {
	c.agentsAt = v.place
	return named(c.addAgent)(v)
}

func (c *Config) addAgent(name string, v value) error {
	if _, ok := v.get("prompt"); ok {
		if file, ok := v.get("prompt_file"); ok {
			return file.errorf("an agent may have prompt or prompt_file, not both")
		}
	}
	a, limits := newAgent(name), flow.Limits{}
	err := v.decode(keys{
		"model":             into(&a.Model, c.modelRef),
		"models":            into(&a.Models, listOf(c.modelRef)),
		"fallbacks":         into(&a.Fallbacks, listOf(c.modelRef)),
		"vision_model":      into(&a.VisionModel, optional(c.modelRef)),
		"tool_choice":       into(&a.ToolChoice, value.toolChoice),
		"think_level":       into(&a.ThinkLevel, value.thinkLevel),
		"prompt":            into(&a.Prompt, value.prose),
		"prompt_file":       into(&a.Prompt, c.promptFile),
		"tools":             into(&a.Tools, listOf(c.toolPattern)),
		"deny_tools":        into(&a.DenyTools, listOf(c.toolPattern)),
		"temperature":       into(&a.Sampling.Temperature, optional(upTo(2))),
		"top_p":             into(&a.Sampling.TopP, optional(upTo(1))),
		"stop":              into(&a.Sampling.Stop, value.stop),
		"seed":              into(&a.Sampling.Seed, optional(value.integer)),
		"max_iterations":    into(&a.MaxIterations, value.limit),
		"max_output_tokens": into(&a.MaxOutputTokens, value.limit),
		"contract":          into(&a.Contract, c.contractFile),

		"description":   into(&a.Description, value.prose),
		"subagents":     into(&a.Subagents, listOf(noting(&c.agentRefs))),
		"output_schema": into(&a.OutputSchema, value.outputSchema),
		"guardrails":    into(&a.Guardrails, value.guardrails),
		"stop_hooks":    into(&a.StopHooks, c.stopHooks(name)),
		"compaction":    into(&a.Compaction, c.compaction),
		"budget":        into(&a.Budget, value.runBudget),

		"timeout":                  into(&limits.Timeout, value.duration),
		"turn_timeout":             into(&limits.TurnTimeout, value.duration),
		"stall_timeout":            into(&limits.StallTimeout, value.duration),
		"retry_for":                into(&limits.RetryFor, value.duration),
		"approval_timeout":         into(&limits.ApprovalTimeout, value.duration),
		"max_consecutive_failures": into(&limits.MaxFailures, value.limit),
		"max_vetoes":               into(&limits.MaxVetoes, value.limit),
		"max_repeats":              into(&limits.MaxRepeats, value.repeats),
		"tool_concurrency":         into(&limits.ToolConcurrency, value.limit),
	})
	if err != nil {
		return err
	}
	if limits != (flow.Limits{}) {
		a.Limits = &limits
	}
	// The harness offers these by itself, so it is no mistake to list them.
	a.Tools = slices.DeleteFunc(a.Tools, func(name string) bool { return slices.Contains(harnessTools, name) })
	c.Registry.Agents[name] = a
	c.agentPlaces = append(c.agentPlaces, reference{v.place, name})
	return v.require("model")
}

func (c *Config) modelRef(v value) (runtimes.ModelRef, error) {
	if v.kind == mapKind {
		return runtimes.ModelRef{}, v.errorf("must be PROVIDER:MODEL, with no space after the colon")
	}
	text, err := v.word()
	if err != nil {
		return runtimes.ModelRef{}, err
	}
	// The value is not quoted: a line that is indented too far becomes part of it.
	ref, err := runtimes.ParseModelRef(text)
	if err != nil || flow.CheckName(ref.Provider) != nil || strings.TrimSpace(ref.Model) != ref.Model {
		return ref, v.errorf("must be PROVIDER:MODEL, such as ollama:qwen3")
	}
	if strings.Contains(text, "${") {
		return ref, v.errorf("${VAR} is not expanded in a model's name")
	}
	c.providerRefs = append(c.providerRefs, reference{v.place, ref.Provider})
	return ref, nil
}

// toolPattern reads a tool's name, in which * may stand for any text.
func (c *Config) toolPattern(v value) (string, error) {
	pattern, err := v.word()
	if err != nil {
		return "", err
	}
	if !strings.Contains(pattern, "*") && !slices.Contains(harnessTools, pattern) {
		c.toolRefs = append(c.toolRefs, reference{v.place, pattern})
	}
	return pattern, v.wrap(flow.CheckName(strings.ReplaceAll(pattern, "*", "_")))
}

// stop reads one stop sequence or a list of them.
func (v value) stop() ([]string, error) {
	if v.kind == listKind {
		return listOf(value.word)(v)
	}
	text, err := v.word()
	return []string{text}, err
}

func (v value) thinkLevel() (contract.Level, error) {
	text, err := v.word()
	if err != nil {
		return "", err
	}
	return contract.Level(text), v.wrap(contract.Level(text).Check())
}

func (v value) toolChoice() (choice runtimes.ToolChoice, err error) {
	text, err := v.asJSON()
	if err == nil && json.Unmarshal(text, &choice) != nil {
		err = v.errorf("must be auto, none, required or {name: TOOL}")
	}
	return choice, err
}
