package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func outcomesByLine(t *testing.T, stdout string) map[int]flow.Outcome {
	t.Helper()
	outcomes := map[int]flow.Outcome{}
	for text := range strings.Lines(stdout) {
		var result struct {
			Line int `json:"line"`
			flow.Outcome
		}
		check.OK(t, json.Unmarshal([]byte(text), &result))
		outcomes[result.Line] = result.Outcome
	}
	return outcomes
}

func TestBatchResumesAndRetries(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	// This worker's policy fails line 5, until another takes its place.
	writeFile(t, f.dir, "policy.json", policyForM1)
	strict := f.addWorker("--model-contract", "policy.json")
	lines := []string{`{"input":"a"}`, `{"input":`, `{"input":"b"}`, `{"input":"a"}`, `{"input":"c","max_output_tokens":200}`}
	writeFile(t, f.dir, "requests.jsonl", strings.Join(lines, "\n"))

	held := f.world.hold("b/model0")
	first := start(t, f.command("batch", "requests.jsonl", "--concurrency", "1"))
	held.await()
	first.signal(syscall.SIGINT)
	check.Equal(t, "the exit code", first.wait(), 1)
	check.Contains(t, first.stderr.String(), "line 2: invalid_request: malformed JSON", "2/5 done", "interrupted")
	held.release()

	writeFile(t, f.dir, "requests.jsonl", "\ufeff"+strings.Join(lines, "\r\n"))
	stdout, stderr, code := run(t, f.command("batch", "requests.jsonl"))
	check.Equal(t, "the exit code", code, 1)
	check.Contains(t, stderr, "5/5 done", "3 completed", "1 failed: contract_violation", "1 refused: invalid_request", "2 had been submitted")
	resumed := outcomesByLine(t, stdout)
	check.Equal(t, "the answers", []string{resumed[1].FinalText, resumed[3].FinalText, resumed[4].FinalText}, []string{"done a", "done b", "done a"})

	strict.signal(syscall.SIGTERM)
	strict.wait()
	f.addWorker()
	for _, flags := range [][]string{{"--retry-failed"}, {"--retry-failed"}, nil} {
		piped := f.command(append([]string{"batch"}, flags...)...)
		piped.stdin = strings.Join(slices.Concat(lines[4:], lines[2:4]), "\n")
		stdout, stderr, code := run(t, piped)
		check.Equal(t, "the exit code after "+stderr, code, 0)
		check.Contains(t, outcomesByLine(t, stdout)[1].RunID, resumed[5].RunID+"-retry1-")
	}
	check.Equal(t, "the model calls", f.world.taken(), []string{"a/model0", "b/model0", "a/model0", "c/model0"})
}
