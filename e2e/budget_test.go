package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestAHangupRaisesABudgetOnACluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	config, err := os.ReadFile(filepath.Join(f.dir, "fleet.yaml"))
	check.OK(t, err)
	allow := func(tokens string) {
		writeFile(t, f.dir, "fleet.yaml", string(config)+"tenants: {default: {budget: {tokens: "+tokens+"}}, idle: {}}\n")
		f.coordinator.signal(syscall.SIGHUP)
	}
	allow("1")
	eventually(t, "the budget to be set", func() bool {
		report, err := f.Usage(f.ctx, flow.UsageQuery{})
		return err == nil && report.Budget != nil
	})
	f.addWorker()
	f.await(f.submit("first", ""), flow.StatusCompleted)
	second := f.submit("second", "")
	f.awaitEvent(second, flow.EventWaiting)
	allow("1000")
	f.await(second, flow.StatusCompleted)

	stdout, _ := f.cli("usage")
	check.Contains(t, strings.Join(strings.Fields(stdout), " "), "default main world:m1 2 200 20 no price", "default 1000 tokens - 220 780 never")
	type reports struct {
		Tenants []flow.UsageReport `json:"tenants"`
	}
	all, named := cliJSON[reports](f, "usage"), cliJSON[reports](f, "usage", "--tenant", "default")
	check.Equal(t, "the tenants shown with none named, and with one", []int{len(all.Tenants), len(named.Tenants)}, []int{2, 1})
}
