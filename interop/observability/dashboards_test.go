package observability

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

const prometheusURL = "http://127.0.0.1:9090"

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	check.OK(t, err)
	return string(data)
}

// dashboardQueries returns each panel's queries, with the variables filled in as Grafana would.
func dashboardQueries(t *testing.T) (queries []string) {
	type dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h", "$tenant", ".+")
	files, err := filepath.Glob(filepath.Join(rig.Path(t, "deploy/grafana/dashboards"), "*.json"))
	check.OK(t, err)
	check.Equal(t, "dashboards", len(files), 3)
	for _, file := range files {
		for _, panel := range rig.Decode[dashboard](t, read(t, file)).Panels {
			for _, target := range panel.Targets {
				queries = append(queries, variables.Replace(target.Expr))
			}
		}
	}
	return queries
}

// namedMetrics returns a query for each metric that the alerts or the manual name.
func namedMetrics(t *testing.T) (queries []string) {
	text := read(t, rig.Path(t, "deploy/prometheus/alerts.yml")) + read(t, rig.Path(t, "docs/operating.md"))
	for _, name := range regexp.MustCompile(`\b(flowfleet|gen_ai_client)_\w+`).FindAllString(text, -1) {
		queries = append(queries, `count({__name__=~"`+name+`(_count)?"})`)
	}
	return queries
}

// positive reports whether a query gives a number above zero. A bad query fails the test.
func positive(t *testing.T, query string) bool {
	response, err := http.PostForm(prometheusURL+"/api/v1/query", url.Values{"query": {"(" + query + ") > 0"}})
	check.OK(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %v", query, body, err)
	}
	return strings.Contains(string(body), `"value"`)
}

func TestEveryQueryHasDataInTheComposeFleet(t *testing.T) {
	load := newLoad(t)
	p := loadProject(t, "MODEL_URL="+load.modelURL)
	p.serveNames(t)
	traced := receiveSpans(t)
	p.start(t, "nats")
	p.start(t, "coordinator").Await("be ready", rig.Healthy("http://127.0.0.1:8420/readyz"))
	prometheus := p.start(t, "prometheus", "prometheus")
	prometheus.Await("be ready", rig.Healthy(prometheusURL+"/-/ready"))

	check.Equal(t, "the status with no token", load.post("/v1/runs", `{"input": "answer"}`), http.StatusUnauthorized)
	load.token = p.passwords["APP_PASSWORD"]
	pending := append(dashboardQueries(t), namedMetrics(t)...)
	defer func() { t.Log("queries with no data:", pending) }()
	haveData := func() { pending = slices.DeleteFunc(pending, func(query string) bool { return positive(t, query) }) }

	// With no worker there is a backlog.
	load.post("/v1/runs", `{"input": "stall"}`)
	prometheus.Await("see the backlog", func() bool {
		return positive(t, `max(flowfleet_pool_demand{pool="default"}) == 1 and max(flowfleet_backlog_age_seconds) > 0`)
	})
	haveData()

	// The replicas of a worker have one port, so here they take turns.
	worker := p.start(t, "worker")
	prometheus.Await("see the run in flight", func() bool { return positive(t, `flowfleet_backlog_in_flight and on () flowfleet_slots`) })
	haveData()
	worker.Kill()
	p.start(t, "worker").Await("be ready", rig.Healthy("http://127.0.0.1:8421/readyz"))

	prometheus.Await("have data for every query", func() bool {
		load.round()
		haveData()
		return len(pending) == 0
	})
	prometheus.Await("see spans reach the collector's address", traced)
}
