package tools_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
)

type source struct {
	prefix    string
	listing   *tools.Listing
	refreshed bool
}

func (s *source) Prefix() string          { return s.prefix }
func (s *source) Listing() *tools.Listing { return s.listing }
func (s *source) Refresh(context.Context) { s.refreshed = true }
func (*source) LogTo(*slog.Logger)        {}
func (*source) Close()                    {}

// listing describes each tool as coming from where.
func listing(where string, names ...string) *tools.Listing {
	l := new(tools.Listing)
	for _, name := range names {
		tool := echo(name, "")
		tool.Description = where
		l.Add(tool)
	}
	return l
}

func TestOpenKeepsNamesForTheirOwners(t *testing.T) {
	odd, _ := tools.Names("git_rm.all")
	for _, tt := range []struct{ allow, deny, want, asked string }{
		{"refund", "", "refund:", ""},
		{"git_status crm_*", "", "crm_find:guest git_status:", ""},
		{"*", "git* down_*", "crm_find:guest refund:", ""},
		{"git_hub_*", "", "git_hub_pr:hub", "git_hub_"},
		{"git_*", "git_rm_all git_hub_*", "git_log:git git_status:", "git_"},
		{"git_rm_all", "", odd + ":git", "git_"},
		{"git_twice down_any", "", "", "git_ down_"},
		{"*_log *_push", "", "git_log:git", "git_ git_hub_ down_"},
	} {
		sources := []*source{
			{prefix: "git_", listing: listing("git", "git_log", "git_status", "git_rm.all", "git_hub_pr", "git_hub_fake", "git_twice", "git_twice")},
			{prefix: "git_hub_", listing: listing("hub", "git_hub_pr")},
			{prefix: "down_", listing: &tools.Listing{Err: errors.New("it is down")}},
		}
		catalog, err := tools.NewCatalog(echo("refund", ""), echo("git_status", ""))
		must(t, err)
		set, err := catalog.WithSources(sources[0], sources[1], sources[2]).Open(t.Context(), tools.Selection{
			Allow: strings.Fields(tt.allow), Deny: strings.Fields(tt.deny),
			Guests: listing("guest", "crm_find", "refund", "git_log", "git_push", "down_push"),
		})
		must(t, err)
		var got, asked []string
		for _, spec := range set.Specs() {
			got = append(got, spec.Name+":"+spec.Description)
		}
		for _, s := range sources {
			if s.refreshed {
				asked = append(asked, s.prefix)
			}
		}
		if strings.Join(got, " ") != tt.want || strings.Join(asked, " ") != tt.asked {
			t.Errorf("allow %q, deny %q: got %q from %q, want %q from %q", tt.allow, tt.deny, got, asked, tt.want, tt.asked)
		}
	}
}

func TestNamesAreSafeAndDistinct(t *testing.T) {
	long := strings.Repeat("a", 70)
	seen := map[string]bool{}
	for _, original := range []string{"a_b", "a.b", "a/b", "größe", long, long + "b"} {
		safe, _ := tools.Names(original)
		if err := flow.CheckName(safe); err != nil || seen[safe] {
			t.Errorf("%s became %s: %v", original, safe, err)
		}
		seen[safe] = true
	}
}

func TestPrepareRepairsOnlyWhatIsSafe(t *testing.T) {
	reading := func(name string) tools.Tool {
		tool := echo(name, "")
		tool.Claim = tools.Shared
		return tool
	}
	catalog, err := tools.NewCatalog(reading("read_file"), reading("get_a"), reading("get_b"), reading("get_user"), reading("set_users"),
		echo("send_email", ""), echo("set_user", ""), echo("Wipe", ""), echo("wipe", ""), echo("drop_table", ""), reading("db"))
	must(t, err)
	set, err := catalog.WithSources(&source{prefix: "db_", listing: listing("")}).Open(t.Context(), tools.Selection{
		Allow: []string{"read_file", "get_*", "send_email", "wipe", "drop*", "db"}, Deny: []string{"drop-*"},
	})
	must(t, err)
	set, err = set.With(reading("read_result"))
	must(t, err)
	for name, want := range map[string]string{
		"Read.File": "read_file", "raed_file": "read_file", "read_files": "read_file", "readfile": "read_file",
		"SEND-EMAIL": "send_email", "read_reslt": "read_result",

		"send_mail":  "", // a typo, and an effect
		"get_c":      "", // two fit
		"set_user":   "", // exists, and is not allowed
		"Set_User":   "",
		"met_user":   "", // as near to one that is not allowed
		"Wipe":       "",
		"drop-table": "", // denied
		"db_":        "", // may be a tool of a server that was not asked
	} {
		tool, _, err := set.Prepare(name, "")
		if want == "" && err == nil || want != "" && (err != nil || tool.Name != want) {
			t.Errorf("%s became %+v, %v; want %q", name, tool, err, want)
		}
	}
	_, _, err = set.Prepare("get_c", "")
	if want := `there is no tool named "get_c"; the nearest are: get_a, get_b, get_user`; err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
