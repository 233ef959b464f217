package tools_test

import (
	"context"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want one with %q", err, part)
		}
	}
}

func setOf(t testing.TB, all ...tools.Tool) *tools.Set {
	t.Helper()
	catalog, err := tools.NewCatalog(all...)
	must(t, err)
	set, err := catalog.Select([]string{"*"}, nil)
	must(t, err)
	return set
}

// use calls a tool as the harness does.
func use(ctx context.Context, set *tools.Set, box sandbox.Sandbox, name, args string) (string, error) {
	tool, value, err := set.Prepare(name, args)
	if err != nil {
		return "", err
	}
	return tool.Invoke(ctx, tools.Call{Args: value, Sandbox: box})
}
