package tools_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func echo(name, schema string) tools.Tool {
	return tools.Tool{Name: name, InputSchema: jsontext.Value(schema), Run: func(_ context.Context, call tools.Call) (string, error) {
		return string(call.Args), nil
	}}
}

func taking[In any]() tools.Tool {
	return tools.Func("t", "", func(context.Context, tools.Call, In) (string, error) { return "", nil })
}

func TestNewCatalogRefuses(t *testing.T) {
	type tree struct{ Children []tree }
	for want, tool := range map[string]tools.Tool{
		`two tools are named "note"`: echo("note", ""),
		`tool "a.b": its name may`:   echo("a.b", ""),
		"has no Run function":        {Name: "t"},
		"negative timeout":           tools.Command(tools.CommandConfig{Name: "t", Argv: []string{"sh"}, Timeout: -1}),
		"names no program":           tools.Command(tools.CommandConfig{Name: "t"}),

		"string where required takes": echo("t", `{"type":"object","required":"id"}`),
		`a: unknown type "strnig"`:    echo("t", `{"type":"object","properties":{"a":{"type":"strnig"}}}`),
		"missing closing )":           echo("t", `{"type":"object","properties":{"a":{"pattern":"("}}}`),
		"draft-07 and draft 2020-12":  echo("t", `{"type":"object","$schema":"http://json-schema.org/draft-04/schema#"}`),
		"refers to itself":            echo("t", `{"type":"object","$ref":"#/$defs/a","$defs":{"a":{"anyOf":[{"$ref":"#"}]}}}`),

		`must have the type "object"`: taking[string](),
		"chan int":                    taking[struct{ C chan int }](),
		"time.Duration":               taking[struct{ D time.Duration }](),
		"cycle":                       taking[tree](),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := tools.NewCatalog(append(tools.Builtins(), tool)...)
			wantError(t, err, want)
		})
	}
}

func TestASchemaMayDescribeATree(t *testing.T) {
	must(t, tools.CheckSchema(jsontext.Value(`{"type":"object","properties":{"child":{"$ref":"#"}}}`)))
}

func TestSelect(t *testing.T) {
	catalog, err := tools.NewCatalog(echo("refund", ""), echo("files_write", ""), echo("files_read", ""))
	must(t, err)
	for _, tt := range []struct{ allow, deny, want string }{
		{"", "", ""},
		{"*", "", "files_read files_write refund"},
		{"refund files_* refund", "", "files_read files_write refund"},
		{"files_write refund", "*_write absent", "refund"},
		{"mcp_*", "", ""},
	} {
		set, err := catalog.Select(strings.Fields(tt.allow), strings.Fields(tt.deny))
		must(t, err)
		var names []string
		for _, spec := range set.Specs() {
			names = append(names, spec.Name)
		}
		if got := strings.Join(names, " "); got != tt.want {
			t.Errorf("Select(%q, %q) = %q, want %q", tt.allow, tt.deny, got, tt.want)
		}
	}

	_, err = catalog.Select([]string{"refnud"}, nil)
	wantError(t, err, `"refnud"`, "the nearest are: refund, ")

	set, err := catalog.Select([]string{"*"}, []string{"refund"})
	must(t, err)
	_, _, err = set.Prepare("refund", "{}")
	if want := `there is no tool named "refund"; the nearest are: files_read, files_write`; err == nil || err.Error() != want {
		t.Errorf("calling a denied tool: %v, want %s", err, want)
	}
}

func TestPatternsMatchAsRegularExpressionsWould(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		name := rapid.StringMatching(`[ab]{1,6}`).Draw(rt, "name")
		pattern := rapid.StringMatching(`[ab*]{0,6}`).Draw(rt, "pattern")
		catalog, err := tools.NewCatalog(echo(name, ""))
		must(t, err)
		set, err := catalog.Select([]string{"*"}, []string{pattern})
		must(t, err)
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name)
		if denied := len(set.Specs()) == 0; denied != want {
			rt.Fatalf("denied = %v, want %v", denied, want)
		}
	})
}

func TestPrepare(t *testing.T) {
	set := setOf(t, append(tools.Builtins(), echo("echo", ""))...)
	for args, want := range map[string]string{"": "{}", " \n": "{}", "null": "{}", `{"id": 12345678901234567890}`: `{"id": 12345678901234567890}`} {
		if got, err := use(t.Context(), set, nil, "echo", args); err != nil || got != want {
			t.Errorf("echo(%q) = %q, %v; want %q", args, got, err, want)
		}
	}
	for args, want := range map[string]string{
		`{"text":"a`:              "not valid JSON (unexpected EOF",
		`{"text":"a"}{}`:          "not valid JSON",
		`{"text":"a","text":"b"}`: "duplicate",
		``:                        `missing properties: ["text"]`,
		`["a"]`:                   `want "object"`,
		`{"text":5}`:              `(/properties/text: type: 5 has type "integer", want "string")`,
		`{"text":"a","txet":"b"}`: "txet",

		`{"text":["` + strings.Repeat("é", 1<<16) + `"]}`: `want "string"`,
	} {
		_, _, err := set.Prepare("note", args)
		wantError(t, err, "note", want, "call it again")
		if len(err.Error()) > 2<<10 {
			t.Errorf("an error of %d bytes", len(err.Error()))
		}
	}
}

func TestFunc(t *testing.T) {
	type order struct {
		ID      string `json:"id" jsonschema:"the order"`
		Count   int8   `json:"count,omitzero"`
		Receipt []byte `json:"receipt,omitempty"`
	}
	var got order
	set := setOf(t, taking[struct{}](), tools.Func("refund", "Refund.", func(_ context.Context, _ tools.Call, in order) (string, error) {
		got = in
		return "done", nil
	}))
	_, err := use(t.Context(), set, nil, "refund", `{"id":"A1","count":2,"receipt":"aGk="}`)
	must(t, err)
	if diff := cmp.Diff(order{"A1", 2, []byte("hi")}, got); diff != "" {
		t.Error(diff)
	}
	_, err = use(t.Context(), set, nil, "refund", `{"id":"A1","receipt":"?"}`)
	wantError(t, err, "invalid arguments for refund", "receipt")

	for i, want := range []string{`"id":{"type":"string","description":"the order"}`, `"properties":{}`} {
		if schema := string(set.Specs()[i].InputSchema); !strings.Contains(schema, want) {
			t.Errorf("the schema %s lacks %s", schema, want)
		}
	}
}

func TestRepeatable(t *testing.T) {
	for _, tool := range []tools.Tool{{Claim: tools.Shared}, {Idempotent: true}} {
		if !tool.Repeatable() {
			t.Errorf("%+v is not repeatable", tool)
		}
	}
	for _, tool := range []tools.Tool{{}, {Claim: tools.Paths}, taking[struct{}]()} {
		if tool.Repeatable() {
			t.Errorf("%+v is repeatable", tool)
		}
	}
}

func BenchmarkNote(b *testing.B) {
	set := setOf(b, tools.Builtins()...)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := use(b.Context(), set, nil, "note", `{"text":"step 1"}`); err != nil {
			b.Fatal(err)
		}
	}
}
