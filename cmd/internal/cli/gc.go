package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// SpaceCollections lets at least so many bytes be allocated between two garbage collections, unless
// GOGC is set. A busy process with a small heap would otherwise spend a fifth of its time collecting.
func SpaceCollections(bytes uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		metrics.Read(scanned)
		var base uint64
		for _, sample := range scanned {
			base += sample.Value.Uint64()
		}
		const smallestHeap = 4 << 20 // which the runtime scales by the percentage too
		debug.SetGCPercent(int(max(100, 100*bytes/max(base, smallestHeap))))
		runtime.AddCleanup(new([32]byte), adjust, struct{}{}) // runs after the next collection
	}
	adjust(struct{}{})
}
