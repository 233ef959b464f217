package cli

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/effort"
)

// modelName admits nothing that a CLI could take for a flag.
var modelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@~+\[\]-]{0,255}$`)

// A Task is a request in the terms that a CLI understands.
type Task struct {
	Model string
	// System replaces the CLI's own instructions, which are for writing code. It is never empty.
	System string
	// Schema is what the reply must fit, if anything. Parsed is the same, for inspection.
	Schema jsontext.Value
	Parsed *jsonschema.Schema
	// MaxOutputTokens is zero if none was asked for.
	MaxOutputTokens int
	// ThinkLevel is empty, or one of the levels of [runtimes.Request.ThinkLevel].
	ThinkLevel string

	// tool is what Schema belongs to. Without a name, Schema is the request's output schema.
	tool     runtimes.Tool
	prompt   []byte
	warnings []string
}

// Warnf adds a warning to the result.
func (t *Task) Warnf(format string, args ...any) {
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

func refuse(format string, args ...any) error {
	return runtimes.Failf(runtimes.InvalidRequest, format, args...)
}

func newTask(req *runtimes.Request, p *Profile) (*Task, error) {
	if err := req.Check(); err != nil {
		return nil, err
	}
	_, knownLevel := effort.Budget(req.ThinkLevel)
	switch {
	case !modelName.MatchString(req.Model):
		failure := runtimes.Failf(runtimes.InvalidRequest, "%s cannot be given the model name %.64q", p.Name, req.Model)
		failure.Cause = runtimes.CauseNoSuchModel
		return nil, failure
	case !knownLevel:
		return nil, refuse("%.64q is not a think level", req.ThinkLevel)
	case slices.ContainsFunc(req.Messages, func(m runtimes.Message) bool { return m.Content.Images() > 0 }):
		return nil, refuse("%s cannot be shown an image; use a provider that can", p.Name)
	}
	t := &Task{Model: req.Model, MaxOutputTokens: req.MaxOutputTokens, ThinkLevel: req.ThinkLevel}
	if err := t.chooseSchema(req, p); err != nil {
		return nil, err
	}
	if err := t.write(req.Messages, p.StructuredTools == runtimes.Prompted); err != nil {
		return nil, refuse("the conversation cannot be written as JSON")
	}
	t.warnOfUnsent(req, p)
	return t, nil
}

// chooseSchema finds the one shape that the reply must have. A CLI takes a schema as a constraint
// on its output, so it cannot let the model choose.
func (t *Task) chooseSchema(req *runtimes.Request, p *Profile) error {
	switch choice := req.ToolChoice; {
	case len(req.Tools) == 0 || choice.Mode == runtimes.ChooseNone:
		t.Schema = req.OutputSchema
	case choice.Mode == runtimes.ChooseTool || choice.Mode == runtimes.ChooseRequired && len(req.Tools) == 1:
		t.tool = req.Tools[max(0, slices.IndexFunc(req.Tools, func(tool runtimes.Tool) bool { return tool.Name == choice.Name }))]
		if t.Schema = t.tool.InputSchema; len(t.Schema) == 0 {
			return refuse("the tool %.64q has no input schema", t.tool.Name)
		}
	default:
		return refuse("%s cannot let the model choose among tools, or whether to call one; select one tool", p.Name)
	}
	if len(t.Schema) == 0 {
		return nil
	}
	if p.StructuredTools == runtimes.Unavailable {
		return refuse("%s cannot enforce a schema; set structured_output to prompted if asking the model is enough", p.Name)
	}
	resolved, err := runtimes.CompileSchema(t.Schema)
	if err != nil {
		return refuse("the schema cannot be used: %.300q", err)
	}
	t.Parsed = resolved.Schema()
	return nil
}

func (t *Task) warnOfUnsent(req *runtimes.Request, p *Profile) {
	for _, setting := range []struct {
		name   string
		unsent bool
	}{
		{"max_output_tokens", req.MaxOutputTokens > 0 && p.OutputLimit == runtimes.Unavailable},
		{"temperature", req.Sampling.Temperature != nil},
		{"top_p", req.Sampling.TopP != nil},
		{"stop", len(req.Sampling.Stop) > 0},
		{"seed", req.Sampling.Seed != nil},
	} {
		if setting.unsent {
			t.Warnf("%s was not sent: %s has no way to carry it", setting.name, p.Name)
		}
	}
	if t.Parsed != nil && p.StructuredTools == runtimes.Prompted {
		t.Warnf("the schema was only shown to the model, and the reply checked afterwards: %s does not enforce it", p.Name)
	}
}
