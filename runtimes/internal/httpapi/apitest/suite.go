package apitest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// A Provider is how the servers of one API behave.
type Provider struct {
	// Path is where it takes calls, and Header what they must have, for the key "k1".
	Path   string
	Header map[string]string
	// Stream returns the events of a reply, apart from those that end it.
	Stream func(runtimetest.Script) (events, end string)
	// Overflow is the body with which it refuses a prompt that is too long.
	Overflow string
}

// Suite runs the suite of all runtimes, over a real connection.
func (a API) Suite(t *testing.T, p Provider) {
	events, end := p.Stream(runtimetest.Script{Text: "ok"})
	t.Run("rewrites", func(t *testing.T) { a.rewrites(t, events+end) })
	runtimetest.Run(t, func(t *testing.T, script runtimetest.Script) (runtimes.Runtime, func() string) {
		received := make(chan string, 1)
		mux := http.NewServeMux()
		mux.HandleFunc("POST "+p.Path, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // a call may be cancelled midway
			received <- string(body)
			for name, want := range p.Header {
				if got := r.Header.Get(name); got != want {
					t.Errorf("the header %s is %q, want %q", name, got, want)
				}
			}
			p.act(w, r, script)
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		rt, err := a(endpoint.Config{BaseURL: server.URL + "/v1", Client: server.Client(), Key: func() (string, error) { return "k1", nil }})
		if err != nil {
			t.Fatal(err)
		}
		return rt, func() string { return <-received }
	})
}

func (p Provider) act(w http.ResponseWriter, r *http.Request, script runtimetest.Script) {
	switch events, end := p.Stream(script); script.Fault {
	case runtimetest.Unauthorized:
		w.WriteHeader(http.StatusUnauthorized)
	case runtimetest.RateLimited:
		w.WriteHeader(http.StatusTooManyRequests)
	case runtimetest.Unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case runtimetest.Overflow:
		http.Error(w, p.Overflow, http.StatusBadRequest)
	case runtimetest.Hang:
		<-r.Context().Done()
	case runtimetest.CutShort:
		fmt.Fprint(w, events)
	default:
		fmt.Fprint(w, events, end)
	}
}
