package workspace_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/flowfleet/flowfleet/harness/workspace"
	"github.com/flowfleet/flowfleet/internal/check"
)

// BenchmarkTenThousandFiles has its store in memory, and reports what it would have cost a real one.
func BenchmarkTenThousandFiles(b *testing.B) {
	v := newVault(b)
	state := attachMany(b, v, 10_000)
	measure := func(name string, step func(b *testing.B, content []byte)) {
		b.Run(name, func(b *testing.B) {
			step(b, nil)
			v.resetCounts()
			for i := 0; b.Loop(); i++ {
				step(b, fmt.Append(nil, name, i))
			}
			for unit, count := range map[string]int{"puts/op": v.puts, "gets/op": v.gets, "stored-B/op": v.written} {
				b.ReportMetric(float64(count)/float64(b.N), unit)
			}
		})
	}
	restore := func(b *testing.B, cache *workspace.Cache) {
		box := cache.Open(b.Context(), workspace.Owner{}, v, state)
		check.OK(b, box.Lend(func(string) error { return nil }))
		check.OK(b, box.Close())
	}

	box := v.open(b, state)
	measure("write_file", func(b *testing.B, content []byte) {
		check.OK(b, box.WriteFile(b.Context(), "src/0/0.txt", content))
		save(b, box)
	})
	measure("save_after_shell", func(b *testing.B, content []byte) {
		check.OK(b, box.Lend(func(dir string) error { return os.WriteFile(dir+"/src/0/0.txt", content, 0o644) }))
		save(b, box)
	})
	cache := newCache(b)
	measure("restore_warm", func(b *testing.B, _ []byte) { restore(b, cache) })
	measure("restore_and_remove", func(b *testing.B, _ []byte) {
		cache.Clear()
		restore(b, cache)
	})
}
