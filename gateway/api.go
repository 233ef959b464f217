package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/console"
	"github.com/flowfleet/flowfleet/gateway/openai"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	// maxBodyBytes leaves room for 32 MiB of images in base64.
	maxBodyBytes = 48 << 20
	// A client has this long to send its body, and to take each write.
	readTimeout, writeTimeout = 2 * time.Minute, time.Minute
)

// An API serves OpenAI's endpoints, the fleet's verbs and the console.
type API struct {
	nc         *nats.Conn
	access     atomic.Pointer[access]
	unanswered unanswered
}

// NewAPI returns an API that reaches the fleet on a connection that may act for every tenant.
func NewAPI(nc *nats.Conn, access Access) *API {
	api := &API{nc: nc}
	api.SetAccess(access)
	return api
}

// A call is a request from a caller who may make it.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	caller caller
	fleet  *client.Client
}

func (api *API) mount(mux *http.ServeMux) {
	v1 := http.NewServeMux()
	route := func(pattern string, verb flow.Verb, serve func(*call) error) {
		v1.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := api.serve(w, r, verb, serve); err != nil {
				refuse(w, explain(r.Context(), err))
			}
		})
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
	route("GET /v1/me", flow.VerbGet, func(c *call) error { return c.reply(c.caller, nil) })

	mux.Handle("/v1/", api.guard(withJSONErrors(v1)))
	mux.Handle("/", api.guard(console.Handler()))
}

func (api *API) serve(w http.ResponseWriter, r *http.Request, verb flow.Verb, serve func(*call) error) error {
	w.Header().Set("Cache-Control", "no-store")
	caller, err := api.access.Load().authorize(r, verb)
	if err != nil {
		return err
	}
	fleet, err := client.New(api.nc, client.Options{Tenant: caller.Tenant})
	if err != nil {
		return err
	}
	ctx := telemetry.Continue(r.Context(), r.Header.Get("Traceparent"), r.Header.Get("Tracestate"))
	return serve(&call{w: w, r: r, ctx: ctx, caller: caller, fleet: fleet})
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

// decode reads the body into v, and returns its bytes.
func (c *call) decode(v any) ([]byte, error) {
	if c.r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // a broken connection fails the read too
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "read the body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if err := codec.JSON.UnmarshalStrict(body, v); errors.Is(err, codec.ErrTooManyValues) {
		return nil, flow.Errorf(flow.CodeTooLarge, "%v", err)
	} else if err != nil {
		return nil, flow.Errorf(flow.CodeInvalidRequest, "%v", err)
	}
	return body, nil
}

// reply sends the result of a call to the fleet, unless that failed.
func (c *call) reply(v any, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(c.w, http.StatusOK, v)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	data, err := codec.JSON.Marshal(v)
	if err != nil {
		return flow.Errorf(flow.CodeInternal, "encode the reply: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	write(w, append(data, '\n'))
	return nil
}

// write keeps a client that has stopped reading from holding a handler for ever. It reports no
// error, because a failed write ends the request's context.
func write(w http.ResponseWriter, data []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = w.Write(data)
}
