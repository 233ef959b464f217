package gateway_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// BenchmarkChat compares a whole run through the gateway with one sent straight to the bus.
func BenchmarkChat(b *testing.B) {
	for _, way := range []struct {
		name string
		ask  func(*fleet)
	}{
		{"bus", func(f *fleet) {
			_, err := f.Run(f.ctx, flow.Request{Input: flow.Prompt("Hi"), Direct: true, Model: "p:m"})
			check.OK(f.t, err)
		}},
		{"whole", func(f *fleet) { f.do(completions, chat("p:m")).want(http.StatusOK) }},
		{"streamed", func(f *fleet) { f.do(completions, chat("p:m", stream)).want(http.StatusOK, "[DONE]") }},
	} {
		b.Run(way.name, func(b *testing.B) {
			f := startFleet(b, slices.Repeat([]fake.Step{fake.Say("Hello there.")}, b.N)...)
			b.ReportAllocs()
			b.SetParallelism(32)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					way.ask(f)
				}
			})
		})
	}
}
