package e2e

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/orchestrator/config"
)

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	check.OK(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		check.OK(t, err)
		pages[path] = string(text)
	}
	return pages
}

func codeBlocks(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestGettingStartedRunsAsWritten(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if prompt, results := call.Turn(); strings.HasPrefix(prompt, "Refund") && len(results) == 0 {
			call.Use("refund", `{"order":"7"}`)
		} else {
			call.Say("I heard: " + call.Messages[1].Content)
		}
	}))
	t.Cleanup(model.Close)

	// The first block only says where the programs and the model are.
	script := exec.CommandContext(testContext(t), "sh", "-e", "-c", strings.Join(codeBlocks(manual(t)["../docs/getting-started.md"], "sh")[1:], ""))
	nats := freeAddress()
	script.Dir, script.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	script.Env = []string{"PATH=" + binDir + ":" + os.Getenv("PATH"), "MODEL_URL=" + model.URL + "/v1", "FLEET_LISTEN=" + nats, "NATS_URL=" + nats, "FLEET_HTTP=127.0.0.1:0"}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	out, err := script.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	check.Equal(t, "answers that remember the name", strings.Count(string(out), "I heard: My name is Ada."), 4)
	refunds, err := os.ReadFile(filepath.Join(script.Dir, "refunds.log"))
	check.OK(t, err)
	check.Equal(t, "the refunds", string(refunds), `{"order":"7"}`)
}

func TestTheManualsConfigsLoad(t *testing.T) {
	t.Parallel()
	for path, page := range manual(t) {
		for _, block := range codeBlocks(page, "yaml") {
			dir := t.TempDir()
			for _, policy := range regexp.MustCompile(`[\w-]+\.json`).FindAllString(block, -1) {
				writeFile(t, dir, policy, policyForM1)
			}
			if !regexp.MustCompile(`(?m)^agents:`).MatchString(block) {
				block += "agents: {main: {model: 'ollama:m'}}\n"
			}
			if _, err := config.Load(writeFile(t, dir, "fleet.yaml", block), os.LookupEnv); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	anchors := func(page string) (anchors []string) {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
			anchors = append(anchors, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ToLower(strings.ReplaceAll(heading[1], " ", "-")), ""))
		}
		return anchors
	}
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), link[1])
			if link[1] == "" {
				target = path
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}
