package config_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/config"
)

func TestCredentialsAreReadOnlyWhenAskedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("fleet.yaml", []byte(`
auth:
  users:
    app:
      role: tenant
      password: ${APP}
    ops: {role: operator, password_file: ops.txt}
  tls: {cert: absent.pem, key: absent.key}
`), 0o600))
	file, err := config.Load("fleet.yaml", func(string) (string, bool) { return "hunter2-hunter2-app", true })
	must(t, err)
	equal(t, true, file.Registry.Authenticated)

	must(t, os.WriteFile("ops.txt", []byte("\ufeffhunter2-hunter2-ops\r\n"), 0o600))
	credentials, err := file.Credentials()
	must(t, err)
	equal(t, []flow.Credential{
		{Name: "app", Role: flow.RoleTenant, Tenant: "default", Secret: "hunter2-hunter2-app"},
		{Name: "ops", Role: flow.RoleOperator, Secret: "hunter2-hunter2-ops"},
	}, credentials)
	equal(t, "[app (tenant) ops (operator)]", fmt.Sprint(credentials))
	_, err = file.TLS()
	check.Contains(t, fmt.Sprint(err), "fleet.yaml:8: auth.tls", "absent.pem")
}

func TestFaultsInAuthNameTheirPlaceAndNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"good": "hunter2-hunter2-hunter2", "spaced": "hunter2 hunter2 hunter2", "long": strings.Repeat("hunter2", 11)} {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for users, want := range map[string]string{
		``:                                     "auth: lists no users",
		`a: {password_file: good}`:             "auth.users.a.role: is required",
		`a: {role: root}`:                      "auth.users.a.role: must be one of approver, operator, tenant, worker",
		`a: {role: worker}`:                    "auth.users.a: needs either password or password_file",
		`a: {role: worker, password: hunter2}`: "auth.users.a.password: must be a variable",
		`a: {role: worker, password: "hunter2${TOKEN}"}`:                                 "auth.users.a.password: must be a variable",
		`a: {role: worker, password: "${UNSET}"}`:                                        "UNSET is not set",
		`a: {role: worker, password: "${BLANK}"}`:                                        "16 to 72 characters",
		`a: {role: worker, password_file: long}`:                                         "16 to 72 characters",
		`a: {role: worker, password_file: spaced}`:                                       "no spaces",
		`a: {role: worker, password_file: absent}`:                                       "auth.users.a.password_file: ",
		`a: {role: worker, tenant: default, password_file: good}`:                        "auth.users.a.tenant: the role worker reaches every tenant",
		`a: {role: tenant, tenant: acme, password_file: good}`:                           `auth.users.a.tenant: unknown tenant "acme"`,
		`a: {role: tenant, password_file: good}, b: {role: worker, password_file: good}`: "auth.users.b.password_file: the user a has the same password",
	} {
		file, err := load(t, "auth: {users: {"+users+"}}")
		if err == nil {
			_, err = file.Credentials()
		}
		check.Contains(t, fmt.Sprint(err), "fleet.yaml:1: ", want)
		equal(t, false, strings.Contains(err.Error(), "hunter2"))
	}
}
