package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// BenchmarkTakeover times from the kill of a worker until the provider hears from another.
func BenchmarkTakeover(b *testing.B) {
	for name, nodes := range map[string]int{"embedded": 0, "cluster": 3} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, nodes)
			victim := f.addWorker()
			var worst time.Duration
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				id := fmt.Sprint("r", i)
				first, second := f.world.hold(id+"/model0"), f.world.hold(id+"/model0")
				handle := f.submit(id, "")
				first.await()
				successor := f.addWorker()
				b.StartTimer()
				killed := time.Now()
				victim.kill()
				second.await()
				worst, victim = max(worst, time.Since(killed)), successor
				second.release()
				f.await(handle, flow.StatusCompleted)
			}
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
