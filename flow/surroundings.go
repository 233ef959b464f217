package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An InteractionManifest tells the model where its answer will be shown.
type InteractionManifest struct {
	// Paradigm is cli, web_rich, messaging, background (the default) or embedded.
	Paradigm string `json:"paradigm,omitempty"`
	// Capabilities replace the paradigm's own.
	Capabilities []string    `json:"capabilities,omitempty"`
	Constraints  Constraints `json:"constraints,omitzero"`
}

// Constraints are the limits of the place where an answer is shown.
type Constraints struct {
	MaxOutputChars    int  `json:"max_output_chars,omitzero"`
	SupportsStreaming bool `json:"supports_streaming,omitzero"`
	PreferCompact     bool `json:"prefer_compact,omitzero"`
}

var (
	paradigms = map[string][]string{
		"cli":        {"rich_text", "code_highlight", "streaming"},
		"web_rich":   {"rich_text", "code_highlight", "streaming", "multi_group_ui", "mermaid_charts", "image_inline", "canvas"},
		"messaging":  {"rich_text", "image_inline"},
		"background": {"silent_reply"},
		"embedded":   {},
	}
	capabilities = slices.Concat(paradigms["web_rich"], []string{"inline_buttons", "file_upload", "silent_reply"})
)

// paradigm takes CLI and WebRich for cli and web_rich.
func (m *InteractionManifest) paradigm() string {
	return strings.Replace(strings.ToLower(cmp.Or(m.Paradigm, "background")), "webrich", "web_rich", 1)
}

func (m *InteractionManifest) validate() error {
	if m == nil {
		return nil
	}
	if paradigms[m.paradigm()] == nil {
		return Errorf(CodeInvalidRequest, "interaction_manifest.paradigm must be cli, web_rich, messaging, background or embedded, not %.64q", m.Paradigm)
	}
	for _, capability := range m.Capabilities {
		if !slices.Contains(capabilities, capability) {
			return Errorf(CodeInvalidRequest, "interaction_manifest.capabilities: %.64q is none of %s", capability, list(capabilities))
		}
	}
	if m.Constraints.MaxOutputChars < 0 {
		return Errorf(CodeInvalidRequest, "interaction_manifest.constraints.max_output_chars cannot be negative")
	}
	return nil
}

func (m *InteractionManifest) describe() string {
	if m == nil {
		return ""
	}
	can := m.Capabilities
	if len(can) == 0 {
		can = paradigms[m.paradigm()]
	}
	text := fmt.Sprintf("Your answer is shown in a %s interface, with these capabilities: %s.", m.paradigm(), list(can))
	if m.Constraints.MaxOutputChars > 0 {
		text += fmt.Sprintf(" Keep it within %d characters.", m.Constraints.MaxOutputChars)
	}
	if m.Constraints.SupportsStreaming {
		text += " It is read while you write it."
	}
	if m.Constraints.PreferCompact {
		text += " Be compact."
	}
	return text
}

// An Envelope holds facts about a turn, for the prompt. It describes, and enforces nothing.
type Envelope struct {
	ExecTier         string         `json:"exec_tier,omitempty"`
	SessionMode      string         `json:"session_mode,omitempty"`
	Cwd              string         `json:"cwd,omitempty"`
	ServingModel     string         `json:"serving_model,omitempty"`
	Parent           EnvelopeParent `json:"parent,omitzero"`
	RunID            string         `json:"run_id,omitempty"`
	ResponseLanguage string         `json:"response_language,omitempty"`
	MemoryMode       string         `json:"memory_mode,omitempty"`
}

// An EnvelopeParent is whatever started a turn, in the caller's own terms.
type EnvelopeParent struct {
	Kind string `json:"kind,omitempty"`
	ID   string `json:"id,omitempty"`
}

func (e *Envelope) describe() string {
	if e == nil {
		return ""
	}
	var facts strings.Builder
	for _, fact := range [][2]string{
		{"Execution tier", e.ExecTier}, {"Session mode", e.SessionMode}, {"Working directory", e.Cwd},
		{"Serving model", e.ServingModel}, {"Started by", strings.TrimSpace(e.Parent.Kind + " " + e.Parent.ID)},
		{"Run", e.RunID}, {"Language to answer in", e.ResponseLanguage}, {"Memory", e.MemoryMode},
	} {
		if fact[1] != "" {
			facts.WriteString("\n- " + fact[0] + ": " + strings.Join(strings.Fields(fact[1]), " "))
		}
	}
	if facts.Len() == 0 {
		return ""
	}
	return "About this turn:" + facts.String()
}
