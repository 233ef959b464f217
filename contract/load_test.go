package contract_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/contract"
)

const document = `{
  "allowedModels": [
    {"provider": "local", "id": "m1"}
  ],
  "allowedProviders": ["local"],
  "allowedAuthOrigins": ["local"],
  "thinking": false,
  "maxOutputTokens": 2048
}`

func edited(from, to string) string { return strings.Replace(document, from, to, 1) }

func padded(size int) string { return document + strings.Repeat(" ", size-len(document)) }

func load(t *testing.T, text string) (*contract.Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return contract.Load(path)
}

func TestLoad(t *testing.T) {
	for name, text := range map[string]string{
		"plain":        document,
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(document, "\n", "\r\n"),
		"64 KiB":       padded(64 << 10),
	} {
		got, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(basePolicy(), *got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestLoadNamesFileLineAndField(t *testing.T) {
	const flag = `"thinking": false,`
	for _, tt := range []struct{ text, want string }{
		{"", ":1: the policy is not valid JSON"},
		{"null", ":1: the policy must be a JSON object"},
		{"\n[]", ":2: the policy must be a JSON object"},
		{"\xff\xfe{\x00}\x00", ":1: the policy is in UTF-16"},
		{document + "\n{}", ":10: the policy is not valid JSON"},
		{edited(flag, `"thinking": false`), ":8: the policy is not valid JSON"},
		{edited("m1", "m\xff"), ":3: the policy is not valid JSON: invalid UTF-8"},
		{edited("m1", `\ud800`), ":3: the policy is not valid JSON"},
		{edited(flag, ""), ":1: thinking is required"},
		{edited(flag, `"thinking": null,`), ":7: thinking must be true or false"},
		{edited(flag, flag+"\n"+flag), ":8: thinking is given more than once"},
		{edited(flag, flag+`"Thinking": true,`), ":7: Thinking must be written thinking"},
		{edited(flag, flag+`"budget": 1,`), ":7: budget is an unknown field"},
		{edited(flag, flag+`"a\nb": 1,`), `:7: "a\nb" is an unknown field`},
		{edited(flag, flag+`"thinkingLevel": "",`), ":7: thinkingLevel must be one of"},
		{edited(flag, flag+`"thinkingLevel": null,`), ":7: thinkingLevel must be one of"},
		{edited(flag, flag+`"thinkingLevel": "high",`), ":7: thinkingLevel is high, but thinking is false"},
		{edited(`, "id": "m1"`, ""), ":3: allowedModels[0].id is required"},
		{edited(`"m1"`, `"m1", "id": "m2"`), ":3: allowedModels[0].id is given more than once"},
		{edited(`"m1"`, `"m1", "name": "x"`), ":3: allowedModels[0].name is an unknown field"},
		{edited(`"m1"}`, "\"m1\"},\n{\"provider\": \"local\",\n\"id\": \" m2\"}"), ":5: allowedModels[1].id must not start or end"},
		{edited(`["local"]`, `null`), ":5: allowedProviders must be a list"},
		{edited(`["local"]`, `[]`), ":5: allowedProviders must have 1 to 64 entries"},
		{edited(`["local"]`, "[\"local\",\nnull]"), ":6: allowedProviders[1] must be a string"},
		{padded(64<<10 + 1), ": a policy must not be larger than 64 KiB"},
	} {
		if _, err := load(t, tt.text); err == nil || !strings.Contains(err.Error(), "policy.json"+tt.want) {
			t.Errorf("got %v, want %s", err, tt.want)
		}
	}
}

func TestLoadReportsABadLimitFirst(t *testing.T) {
	for _, limit := range []string{"null", "0", "-1", "0.5", `"1"`, "9007199254740992", "1e99"} {
		_, err := load(t, strings.Replace(edited("2048", limit), `["local"]`, "7", 1))
		if codeOf(t, err) != contract.InvalidContractLimit || !strings.Contains(err.Error(), ":8: maxOutputTokens must be an integer") {
			t.Errorf("%s: got %v", limit, err)
		}
	}
}

func TestLoadNeedsARegularFile(t *testing.T) {
	dir := t.TempDir()
	if _, err := contract.Load(dir); err == nil || !strings.Contains(err.Error(), "regular file") {
		t.Errorf("directory: got %v", err)
	}
	if _, err := contract.Load(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
}

func TestPolicyStaysStrictInsideALaxDecoder(t *testing.T) {
	type request struct {
		Contract *contract.Policy `json:"model_contract"`
	}
	lax := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))
	for _, text := range []string{
		edited(`"thinking"`, `"THINKING"`),
		edited(`"thinking"`, `"thinking": true, "thinking"`),
		edited(`"thinking"`, `"extra": 1, "thinking"`),
		edited("m1", "m\xff"),
	} {
		err := json.Unmarshal([]byte(`{"model_contract":`+text+`}`), new(request), lax)
		if got := codeOf(t, err); got != contract.InvalidContract {
			t.Errorf("got %q for %s", got, text)
		}
	}

	sent, got := request{new(basePolicy())}, request{}
	data, err := json.Marshal(sent)
	if err := errors.Join(err, json.Unmarshal(data, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, got); diff != "" {
		t.Error(diff)
	}
}
