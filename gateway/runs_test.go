package gateway_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestRuns(t *testing.T) {
	f := newFleet(t, note, fake.Say("Done."), fake.Say("Read."))
	const request = `{"input": "Hi"}`
	path := f.do("POST /v1/runs", request, "Idempotency-Key: a").want(http.StatusAccepted, `"duplicate":false`).header.Get("Location")
	f.do("POST /v1/runs?wait=true", request, "Idempotency-Key: a").want(http.StatusOK, `"final_text":"Done."`)
	f.do("POST /v1/runs", `{"input": "Bye"}`, "Idempotency-Key: a").want(http.StatusConflict)
	f.do("POST /v1/runs", `{"input": "Hi", "model_contrat": {}}`).want(http.StatusBadRequest, "model_contrat")
	f.do("GET "+path, "").want(http.StatusOK, `"status":"completed"`)
	f.do("GET "+path+"/audit", "").want(http.StatusOK, `"next":2`)
	f.do("GET "+path+"/transcript?after=3", "").want(http.StatusOK, `"content":"Done."`, `"next":4`)
	f.do("GET /v1/outcomes", "").want(http.StatusOK, "Done.")
	f.do("GET /v1/runs/none/events", "").want(http.StatusNotFound, "unknown_run")
	f.do("GET /v1/runs?limit=many", "").want(http.StatusBadRequest, "limit")
	f.do("GET /v1/runs?staus=failed", "").want(http.StatusBadRequest, "staus")

	ids := func(r response) []string { return regexp.MustCompile(`(?m)^id: \d+$`).FindAllString(r.body, -1) }
	all := ids(f.do("GET "+path+"/events", "").want(http.StatusOK, "event: tool_call_done\n", "event: complete\n"))
	for seen := range all {
		check.Equal(t, "the rest", ids(f.do("GET "+path+"/events", "", fmt.Sprint("Last-Event-ID: ", seen))), all[seen:])
	}
	f.do("GET "+path+"/events", "", fmt.Sprint("Last-Event-ID: ", len(all))).want(http.StatusNoContent)

	f.do("POST /v1/runs?wait=true", `{"run_id": "f", "input": "Hi", "files": [{"path": "a/b.html", "data": "PGI+"}]}`).want(http.StatusOK)
	f.do("GET /v1/runs/f/files", "").want(http.StatusOK, `"a/b.html"`)
	file := f.do("GET /v1/runs/f/files/a/b.html", "").want(http.StatusOK, "<b>")
	check.Equal(t, "disposition", file.header.Get("Content-Disposition"), "attachment; filename=b.html")
	f.do("GET /v1/runs/f/files/a", "").want(http.StatusBadRequest, "not a file")
	f.do("DELETE /v1/runs/f", "").want(http.StatusOK)
	check.Equal(t, "lists of the erased run", strings.Count(f.do("GET /v1/runs", "").body+f.do("GET /v1/runs?status=completed", "").body, `"f"`), 0)
}

func TestListFilters(t *testing.T) {
	f := newFleet(t, fake.Say("1"), fake.Say("2"), stall)
	first, err := f.Run(f.ctx, flow.Request{RunID: "founder", Input: flow.Prompt("Hi")})
	check.OK(t, err)
	second := fmt.Sprintf(`{"run_id": "second", "input": "Hi", "agent_id": "other", "session": %q}`, first.Session)
	f.do("POST /v1/runs?wait=true", second).want(http.StatusOK)
	f.do("POST /v1/runs", second).want(http.StatusAccepted) // which repeats its entry in the inbox
	f.do("POST /v1/runs", `{"run_id": "running", "input": "Hi"}`).want(http.StatusAccepted)
	f.await(f.stalled)
	large := strings.Repeat("x", 900<<10) // so that a window of the store overflows
	for id := range strings.FieldsSeq("q1 q2 q3 q4 q5 cancelled") {
		_, err := f.Submit(f.ctx, flow.Request{RunID: id, FlowID: "idle", Input: flow.Prompt(large)})
		check.OK(t, err)
	}
	f.do("POST /v1/runs/cancelled/cancel", "").want(http.StatusOK)
	f.wantCancelled(f.Handle("cancelled"))

	for filter, want := range map[string]string{
		"limit=5":                          "cancelled q5 q4 q3 q2 q1 running second founder",
		"status=running":                   "running",
		"status=queued&limit=2":            "q5 q4 q3 q2 q1",
		"status=cancelled&flow_id=idle":    "cancelled",
		"agent_id=other":                   "second",
		"status=completed&limit=1":         "second founder",
		"status=completed&agent_id=main":   "founder",
		"limit=1&session=" + first.Session: "second founder",
		"session=none":                     "",
		"run_id=second":                    "second",
		"run_id=second&flow_id=idle":       "",
		"tenant=acme":                      "",
	} {
		var got []string
		for page := (flow.ListPage{More: true}); page.More; {
			reply := f.do(fmt.Sprintf("GET /v1/runs?%s&after=%d", filter, page.Next), "").want(http.StatusOK)
			check.OK(t, json.Unmarshal([]byte(reply.body), &page))
			for _, run := range page.Runs {
				got = append(got, run.RunID)
			}
		}
		check.Equal(t, filter, strings.Join(got, " "), want)
	}
}
