package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
)

// TestMain makes this binary the benchmark's provider if asked, so that its CPU is not counted as ours.
func TestMain(m *testing.M) {
	if os.Getenv("BE_PROVIDER") == "" {
		os.Exit(m.Run())
	}
	const chunk = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,`
	reply := strings.Repeat(chunk+`"delta":{"content":" word"},"finish_reason":null}]}`+"\n\n", 200) + chunk + `"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
	fmt.Println(httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, reply)
	})).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark ends
}

func startProvider(b *testing.B) (url string) {
	b.Helper()
	provider := exec.Command(os.Args[0])
	provider.Env = []string{"BE_PROVIDER=1"}
	stdin, err := provider.StdinPipe()
	check.OK(b, err)
	stdout, err := provider.StdoutPipe()
	check.OK(b, err)
	check.OK(b, provider.Start())
	b.Cleanup(func() { check.OK(b, errors.Join(stdin.Close(), provider.Wait())) })
	_, err = fmt.Fscanln(stdout, &url)
	check.OK(b, err)
	return url
}

func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	check.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCheck reports the share of a call's CPU that goes to its checks, with two contracts, a
// conversation of 200 KB in 100 messages, and a reply of 200 tokens that arrives at once. The
// journal and the events are left out, so the share in a worker is smaller.
func BenchmarkCheck(b *testing.B) {
	for name, line := range map[string]string{
		"prose": "The quick brown fox jumps over the lazy dog, and then it stops to think about what it has done.\n",
		"code":  "\tif err := json.Unmarshal(data[i], &v); err != nil {\n\t\treturn fmt.Errorf(\"decode: %w\", err)\n\t}\n",
		"json":  `{"id":"1042","item":"desk lamp","tags":["broken"]},`,
	} {
		b.Run(name, func(b *testing.B) {
			d := benchDispatch(b, strings.Repeat(line, 2000/len(line)+1))
			var checking time.Duration
			timed := func(step func() error) error {
				defer func(began time.Time) { checking += time.Since(began) }(time.Now())
				return step()
			}
			d.Request.BeforeSend = func(payload runtimes.Payload) error {
				return timed(func() error { return d.beforeSend(context.Background(), payload) })
			}
			before := cpuTime(b)
			for b.Loop() {
				check.OK(b, timed(func() error { return d.gate.Allows(d.Model, d.Request) }))
				_, err := runtimes.Invoke(b.Context(), d.provider.Runtime, &d.Request)
				check.OK(b, err)
			}
			b.ReportMetric(float64(checking.Nanoseconds())/float64(b.N), "check-ns/op")
			b.ReportMetric(100*checking.Seconds()/(cpuTime(b)-before).Seconds(), "%check")
		})
	}
}

func benchDispatch(b *testing.B, text string) *dispatch {
	b.Helper()
	runtime, err := openaichat.New(openaichat.Config{BaseURL: startProvider(b)})
	check.OK(b, err)
	policy := contract.Policy{
		AllowedModels: []contract.Model{{Provider: "p", ID: "m"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: 4096,
	}
	g, err := New(map[string]runtimes.Provider{"p": {Runtime: runtime}}, nil).With(policy, policy)
	check.OK(b, err)
	d := g.newDispatch(Pass{Model: runtimes.ModelRef{Provider: "p", Model: "m"}})
	for range 100 {
		d.Request.Messages = append(d.Request.Messages, runtimes.Message{Role: runtimes.RoleUser, Content: runtimes.Text(text)})
	}
	return d
}
