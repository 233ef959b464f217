package gateway

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/console"
	"github.com/flowfleet/flowfleet/gateway/openai"
	"github.com/flowfleet/flowfleet/telemetry"
)

// An API serves OpenAI's endpoints, the fleet's verbs and the console.
type API struct {
	nc         *nats.Conn
	access     atomic.Pointer[access]
	unanswered unanswered
	reading    *semaphore.Weighted
}

// NewAPI returns an API that reaches the fleet on a connection that may act for every tenant.
func NewAPI(nc *nats.Conn, access Access) *API {
	api := &API{nc: nc, reading: semaphore.NewWeighted(maxReadingBytes)}
	api.SetAccess(access)
	return api
}

func (api *API) mount(mux *http.ServeMux) {
	v1 := http.NewServeMux()
	route := func(pattern string, verb flow.Verb, serve func(*call) error) {
		v1.Handle(pattern, api.endpoint(verb, serve))
	}
	route("POST /v1/chat/completions", flow.VerbSubmit, api.chat)
	route("GET /v1/models", flow.VerbAgents, listModels)
	route("GET /v1/models/{id...}", flow.VerbAgents, getModel)

	route("POST /v1/runs", flow.VerbSubmit, submitRun)
	route("GET /v1/runs", flow.VerbList, listRuns)
	route("GET /v1/runs/{id}", flow.VerbGet, getRun)
	route("GET /v1/runs/{id}/events", flow.VerbEvents, streamEvents)
	route("POST /v1/runs/{id}/cancel", flow.VerbCancel, cancelRun)
	route("POST /v1/runs/{id}/approve", flow.VerbApprove, approve)
	route("GET /v1/runs/{id}/audit", flow.VerbAudit, audit)
	route("GET /v1/runs/{id}/transcript", flow.VerbTranscript, transcript)
	route("GET /v1/runs/{id}/files", flow.VerbFiles, listFiles)
	route("GET /v1/runs/{id}/files/{path...}", flow.VerbFiles, getFile)
	route("DELETE /v1/runs/{id}", flow.VerbDelete, deleteSession)
	route("GET /v1/outcomes", flow.VerbOutcomes, outcomes)
	route("GET /v1/agents", flow.VerbAgents, agents)
	route("GET /v1/workers", flow.VerbWorkers, workers)
	route("GET /v1/usage", flow.VerbUsage, usage)
	v1.Handle("GET /v1/me", handler(api.me))

	mux.Handle("/v1/", api.guard(withJSONErrors(v1)))
	mux.Handle("/", api.guard(console.Handler()))
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if err := h(w, r); err != nil {
		refuse(w, explain(r.Context(), err))
	}
}

// endpoint serves those who may call a verb.
func (api *API) endpoint(verb flow.Verb, serve func(*call) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := api.access.Load().authorize(r, verb)
		if err := cmp.Or(err, caller.checkTenant()); err != nil {
			return err
		}
		fleet, err := client.New(api.nc, client.Options{Tenant: caller.Tenant})
		if err != nil {
			return err
		}
		ctx := telemetry.Continue(r.Context(), r.Header.Get("Traceparent"), r.Header.Get("Tracestate"))
		return serve(&call{w: w, r: r, ctx: ctx, caller: caller, fleet: fleet, reading: api.reading})
	}
}

// withJSONErrors words a mux's own refusals as SDKs expect.
func withJSONErrors(mux *http.ServeMux) http.Handler {
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allow := strings.Join(allowed, ", "); allow != "" {
			w.Header().Set("Allow", allow)
			refuse(w, openai.Errorf(http.StatusMethodNotAllowed, "method_not_allowed", "%.200s takes %s", r.URL.Path, allow))
			return
		}
		refuse(w, openai.Errorf(http.StatusNotFound, "not_found",
			"there is no endpoint %.200s; of OpenAI's, /v1/chat/completions and /v1/models are served", r.URL.Path))
	})
	return mux
}
