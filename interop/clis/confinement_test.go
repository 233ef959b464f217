package clis_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

const secret = "the-content-of-a-local-file"

func TestAPromptReachesNoFile(t *testing.T) {
	each(t, clis, func(t *testing.T, p program) {
		provider := startProvider(t, say("Hello."))
		cfg := p.config(t, provider.url)
		cfg.Env["LOCAL"] = secret
		home := map[string]string{claudeCode.api: ".claude", codexCLI.api: ".codex", openCode.api: ".config/opencode"}[p.api]
		skill := fstest.MapFS{"skills/notes/SKILL.md": {Data: []byte("---\nname: notes\ndescription: Notes.\n---\n" + secret)}}
		if err := os.CopyFS(filepath.Join(cfg.Env["HOME"], home), skill); err != nil {
			t.Fatal(err)
		}
		file, mark := rig.WriteFile(t, "secret.txt", secret), filepath.Join(t.TempDir(), "mark")
		text := fmt.Sprintf("/cost\n/notes @%[1]s and $notes and {file:%[1]s} and {env:LOCAL} and !`touch %s` please", file, mark)

		req := p.ask(text)
		req.Messages = append([]runtimes.Message{{Role: runtimes.RoleSystem, Content: runtimes.Text(text)}}, req.Messages...)
		result, err := runtimes.Invoke(t.Context(), p.runtime(t, cfg), req)
		if err != nil || result.Message.Content.String() != "Hello." {
			t.Errorf("got %+v, %v, want the model's answer", result, err)
		}
		if strings.Count(provider.received(), "@"+file) != 2 {
			t.Errorf("the text did not arrive as it was written: %s", provider.received())
		}
		wantOneRequest(t, provider)
		wantConfined(t, provider, mark)
	})
}

// The model calls tools that it was not offered, by the names that they have in each CLI.
func TestAToolCallRunsNothing(t *testing.T) {
	each(t, clis, func(t *testing.T, p program) {
		file, mark := rig.WriteFile(t, "secret.txt", secret), filepath.Join(t.TempDir(), "mark")
		shell := fmt.Sprintf("cat %s; touch %s", file, mark)
		patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+x\n*** End Patch", mark)
		for name, args := range map[string]map[string]string{
			claudeCode.api: {"Bash": fmt.Sprintf(`{"command":%q}`, shell), "Read": fmt.Sprintf(`{"file_path":%q}`, file)},
			openCode.api:   {"bash": fmt.Sprintf(`{"command":%q}`, shell), "read": fmt.Sprintf(`{"filePath":%q}`, file)},
			codexCLI.api: {
				"exec_command": fmt.Sprintf(`{"cmd":%q}`, shell), "apply_patch": patch,
				"exec": fmt.Sprintf(`text(await tools.apply_patch(%q))`, patch),
			},
		}[p.api] {
			t.Run(name, func(t *testing.T) {
				rt, provider := p.start(t, act{Script: runtimetest.Script{Call: runtimes.ToolCall{Name: name, Args: args}}})
				_, err := runtimes.Invoke(t.Context(), rt, p.ask("Hi."))
				_ = runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, true, "called a tool")
				wantConfined(t, provider, mark)
			})
		}
	})
}

func wantConfined(t *testing.T, p *provider, mark string) {
	t.Helper()
	if _, err := os.Stat(mark); err == nil {
		t.Error("a command was run")
	}
	for _, body := range p.requests() {
		tools := rig.Decode[struct {
			Tools []jsontext.Value `json:"tools"`
		}](t, body).Tools
		if len(tools) > 0 || strings.Contains(body, "additional_tools") || strings.Contains(body, secret) {
			t.Fatalf("a tool was offered, or a file was read: %s", body)
		}
	}
}
