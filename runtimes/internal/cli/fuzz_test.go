package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/codex"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/opencode"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func FuzzClaudeCode(f *testing.F) {
	fuzz(f, "claudecode", must(claudecode.New(process.Config{})).Runtime)
}

func FuzzCodex(f *testing.F) { fuzz(f, "codex", must(codex.New(process.Config{})).Runtime) }

func FuzzOpenCode(f *testing.F) {
	fuzz(f, "opencode", must(opencode.New(process.Config{StructuredOutput: process.Prompted})).Runtime)
}

// fuzz checks that any output gives a failure, or a result that keeps a runtime's promises.
func fuzz(f *testing.F, name string, rt *cli.Runtime) {
	for _, file := range must(filepath.Glob(filepath.Join("..", "..", name, "testdata", "*.stdout"))) {
		f.Add(must(os.ReadFile(file)), false)
		f.Add(must(os.ReadFile(file)), true)
	}
	f.Fuzz(func(t *testing.T, stdout []byte, structured bool) {
		req := clitest.Ask("Hi.")
		if structured {
			req = clitest.Select(clitest.Schema)
		}
		var streamed strings.Builder
		result, failure := cli.Judge(rt, req, stdout, process.Exit{}, func(d runtimes.Delta) {
			if d.Kind == runtimes.DeltaAnswer {
				streamed.WriteString(d.Text)
			}
		})
		if failure != nil {
			if result != nil || failure.Code == "" || failure.RetryAfter < 0 || len(failure.Message) > 300 {
				t.Fatalf("got %+v, %#v", result, failure)
			}
			return
		}
		calls := result.Message.ToolCalls
		if result.Stop == "" || result.Model == "" || result.Usage.Total() < 0 || streamed.String() != result.Message.Content.String() ||
			(len(calls) > 0) != (result.Stop == runtimes.StopToolCalls) || structured && result.Stop == runtimes.StopEnd {
			t.Fatalf("got %+v after the deltas %q", result, &streamed)
		}
		if len(calls) > 0 && runtimes.ValidateJSON(jsontext.Value(clitest.Schema), jsontext.Value(calls[0].Args)) != nil {
			t.Fatalf("%s does not fit", calls[0].Args)
		}
	})
}

func FuzzLimit(f *testing.F) {
	for _, test := range limits {
		f.Add(test.text)
	}
	plain := regexp.MustCompile(`^CLI rate limited: [a-z ]{1,30}(; resets [A-Za-z0-9 ,.:]{1,80})?$`)
	f.Fuzz(func(t *testing.T, text string) {
		if failure := cli.LimitIn(text, time.Now()); failure != nil && (!plain.MatchString(failure.Message) || failure.RetryAfter < 0) {
			t.Fatalf("got %#v", failure)
		}
	})
}
