package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway"
	"github.com/flowfleet/flowfleet/internal/check"
)

const idle = `{"input": "Hi", "flow_id": "idle", "run_id": "r"}`

func TestAccess(t *testing.T) {
	f := newFleet(t)
	type attempt struct {
		request, body string
		headers       []string
		status        int
	}
	try := func(attempts []attempt) {
		t.Helper()
		for _, a := range attempts {
			check.Equal(t, a.request+" with "+strings.Join(a.headers, ", "), f.do(a.request, a.body, a.headers...).status, a.status)
		}
	}
	try([]attempt{
		{"GET /v1/runs", "", []string{"Authorization: Bearer anything", "X-Fleet-Tenant: acme"}, 200},
		{"GET /v1/runs", "", []string{"X-Fleet-Tenant: a.>"}, 404},
		{"GET /v1/runs", "", []string{"Host: localhost:1", "Origin: http://localhost:1"}, 200},
		{"GET /v1/runs", "", []string{"Host: rebound.example"}, 403},
		{"GET /metrics", "", []string{"Host: rebound.example"}, 403},
		{"GET /healthz", "", []string{"Host: pod.example"}, 200},
		{"POST /v1/runs", idle, []string{"Origin: http://localhost:3000"}, 403},
		{"POST /v1/runs", idle, []string{"Origin: null"}, 403},
		{"GET /v1/runs", "", []string{"Sec-Fetch-Site: cross-site"}, 403},
		{"GET /", "", []string{"Sec-Fetch-Site: cross-site"}, 200},
	})
	check.Contains(t, f.do("GET /", "").header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")

	f.api.SetAccess(gateway.Access{Tenants: tenants, Credentials: []flow.Credential{
		{Role: flow.RoleTenant, Tenant: "acme", Secret: "acme"},
		{Role: flow.RoleTenant, Tenant: "default", Secret: "other"},
		{Role: flow.RoleApprover, Tenant: "acme", Secret: "approver"},
		{Role: flow.RoleWorker, Secret: "worker"},
		{Role: flow.RoleOperator, Secret: "operator"},
	}})
	as := func(token string, more ...string) []string { return append(more, "Authorization: Bearer "+token) }
	const decision, remote = `{"approval_id": "1", "allow": true}`, "Host: fleet.example"
	try([]attempt{
		{"GET /v1/runs", "", nil, 401},
		{"GET /v1/runs", "", as("wrong"), 401},
		{"GET /v1/runs", "", as("worker"), 403},
		{"POST /v1/runs", idle, as("approver"), 403},
		{completions, chat("agent/main"), as("approver"), 403},
		{"POST /v1/runs", idle, as("acme", remote), 202},
		{"GET /v1/runs/r", "", as("approver"), 200},
		{"GET /v1/runs/r", "", as("other"), 404},
		{"GET /v1/runs/r?tenant=acme", "", as("other"), 403},
		{"GET /v1/runs/r?tenant=acme", "", as("operator"), 200},
		{"POST /v1/runs/r/approve", decision, as("acme"), 403},
		{"POST /v1/runs/r/approve", decision, as("approver"), 404},
		{"GET /readyz", "", []string{remote}, 200},
		{"GET /metrics", "", nil, 200},
		{"GET /metrics", "", []string{"X-Forwarded-For: 192.0.2.1"}, 401},
		{"GET /metrics", "", as("acme", remote), 403},
		{"GET /metrics", "", as("worker", remote), 200},
	})
	f.do("GET /v1/me", "", as("acme")...).want(http.StatusOK, `"tenants":["acme"]`)
	f.do("GET /v1/me?tenant=gone", "", as("operator")...).want(http.StatusOK, `"operator","tenants":["acme","default"]`)
}
