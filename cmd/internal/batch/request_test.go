package batch

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/flowfleet/flowfleet/internal/check"
)

// parseAll returns each record's line, and its run id or what is wrong with it.
func parseAll(t *testing.T, opts Options, file io.Reader) (lines []int, results []string) {
	t.Helper()
	p := newParser(opts)
	for r, err := range records(file) {
		check.OK(t, err)
		j, err := p.parse(r)
		if lines = append(lines, r.line); err != nil {
			results = append(results, err.Error())
		} else {
			results = append(results, j.request.RunID)
		}
	}
	return lines, results
}

func TestIDsDoNotDependOnHowTheFileIsSaved(t *testing.T) {
	const a, b = `{"input":"café"}`, `{"input":"\"}],{","seed":7,"metadata":{"x":"1","y":"2"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	check.OK(t, err)
	// If these change, whoever upgrades in the middle of a batch pays for it again.
	ids := []string{"batch-66b19d74901a283ab681d40e56f80511", "batch-1d66334b985d3d4888db16584041ae17"}
	for file, wantLines := range map[string][]int{
		a + "\n" + b:                                               {1, 2},
		utf16:                                                      {1, 2},
		a + "\r" + b + "\r\x1a":                                    {1, 2},
		"\ufeff" + a + "\r\n\r\n \ufeff" + b:                       {1, 3},
		"```\n" + a + ",\n# " + a + "\n" + b:                       {2, 4},
		"[" + a + "," + b + "]\n":                                  {1, 1},
		"[\n  " + a + ",\n  " + b + "\n]":                          {2, 3},
		"{\r\n  \"input\": \"café\"\r\n}\r\n" + b:                  {1, 4},
		"```json\n[" + a + "," + b + "]\n```":                      {2, 2},
		"# one, {two\n{\n\"input\": \"café\"\n}\n// [three]\n" + b: {2, 6},
		`{"session": null, "input": [{"content": "caf\u00e9", "role": "user"}]}` + "\n" +
			`{"metadata": {"y": "2", "x": "1"}, "seed": 7, "input": "\"}],{", "run_id": ""}`: {1, 2},
	} {
		lines, got := parseAll(t, Options{Name: "batch"}, iotest.OneByteReader(strings.NewReader(file)))
		check.Equal(t, "the ids of "+file, got, ids)
		check.Equal(t, "the lines of "+file, lines, wantLines)
	}
}

func TestDifferentRequestsGetDifferentIDs(t *testing.T) {
	const line = `{"input":"a","seed":9007199254740992}` + "\n"
	seen := map[string]bool{}
	for _, opts := range []Options{{}, {Name: "again"}, {Agent: "a"}, {Model: "p:m"}, {Session: "s"}} {
		_, ids := parseAll(t, opts, strings.NewReader(line+line+strings.Replace(line, "992", "993", 1)))
		for _, id := range ids {
			seen[id], seen[retryID(id, 1)], seen[retryID(id, 2)] = true, true, true
		}
	}
	check.Equal(t, "distinct ids", len(seen), 5*3*3)

	long := strings.Repeat("a", 127)
	check.Equal(t, "the length of a long id's retry", len(retryID(long+"1", 10)), 128)
	check.Equal(t, "two long ids share a retry", retryID(long+"1", 1) == retryID(long+"2", 1), false)
}

func TestABadLineSpoilsNoOther(t *testing.T) {
	const good = `{"input":"a","run_id":"good"}`
	for bad, want := range map[string]string{
		`{`:                            "malformed JSON",
		`{"input":`:                    "malformed JSON",
		`{"input":"a`:                  "malformed JSON",
		good + good:                    "malformed JSON",
		`[` + good + `]`:               "a request is a JSON object",
		`prompt,id`:                    "a request is a JSON object",
		`{"prompt":"a"}`:               `unknown field "prompt"`,
		`{"input":" "}`:                "input is empty",
		"{\"input\":\"caf\xe9\"}":      "not UTF-8",
		`{"input":"a","run_id":"a b"}`: "run_id may hold only",
	} {
		for _, start := range []string{"", "\ufeff"} {
			lines, got := parseAll(t, Options{}, strings.NewReader(start+bad+"\n"+good+"\n"))
			check.Equal(t, "the lines of "+bad, lines, []int{1, 2})
			check.Contains(t, got[0], want)
			check.Equal(t, "the line after "+bad, got[1], "good")
		}
	}
}

func TestABadMemberOfAnArraySpoilsNoOther(t *testing.T) {
	lines, got := parseAll(t, Options{}, strings.NewReader(`[
  {
    "input": "a",
  },
  {
    "input": "b", "run_id": "good"
  },
]`))
	check.Equal(t, "the lines", lines, []int{2, 5})
	check.Contains(t, got[0], "malformed JSON")
	check.Equal(t, "the member after it", got[1], "good")
}

func BenchmarkParse100000Lines(b *testing.B) {
	var file strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&file, `{"input":"Say what the review numbered %d is about.","metadata":{"row":"%[1]d"}}`+"\n", i)
	}
	for b.Loop() {
		p := newParser(Options{Name: "batch"})
		for r := range records(strings.NewReader(file.String())) {
			_, err := p.parse(r)
			check.OK(b, err)
		}
	}
}
