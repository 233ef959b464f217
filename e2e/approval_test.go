package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

// rewriteConfig replaces fleet.yaml, in which %[1]s is the world's address and %[2]q its tool's program.
func (f *fleet) rewriteConfig(template string) {
	f.t.Helper()
	self, err := os.Executable()
	check.OK(f.t, err)
	writeFile(f.t, f.dir, "fleet.yaml", fmt.Sprintf(template, f.world.url, self))
}

func TestTheRefundStory(t *testing.T) {
	t.Parallel()
	clerk := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if tool, results := call.Turn(); len(results) == 0 {
			call.Use(tool, `{"text":"`+tool+`-1"}`, `{"text":"`+tool+`-2"}`)
		} else {
			call.Say(strings.Join(results, "|"))
		}
	}))
	t.Cleanup(clerk.Close)
	f := newFleet(t, 0)
	config := strings.NewReplacer(`"%[1]s/v1"`, clerk.URL+"/v1", "    description:", "    approval: true\n    description:").Replace(configTemplate)
	f.rewriteConfig(config)

	// charge is the refund that must not be repeated, and refund the one that may be.
	old := []*process{f.addWorker(), f.addWorker()}
	tools := []string{"charge", "refund"}
	for _, tool := range tools {
		f.awaitEvent(f.submit(tool, ""), flow.EventWaiting)
	}
	old[0].kill()
	old[1].signal(syscall.SIGTERM)
	old[1].wait()
	f.coordinator.kill()
	f.restartCoordinator()
	victim := f.addWorker()

	for _, tool := range tools {
		status, err := f.Status(f.ctx, tool)
		check.OK(t, err)
		check.Equal(t, "status and approvals", []any{status.Status, len(status.Approvals)}, []any{flow.StatusWaiting, 2})
		committed := f.world.hold(tool + "-1")
		f.cli("approve", tool, status.Approvals[1].ApprovalID, "--deny", "--reason", "too much")
		_, said := f.cli("approve", tool)
		check.Contains(t, said, tool+"-1", "is allowed")
		_, said = f.cli("approve", tool, status.Approvals[0].ApprovalID)
		check.Contains(t, said, "allowed already")
		committed.await()
	}
	f.addWorker()
	victim.kill()

	once, again := f.await(f.Handle("charge"), flow.StatusCompleted), f.await(f.Handle("refund"), flow.StatusCompleted)
	check.Equal(t, "the error", once.ToolTimeline[0].Error, flow.OutcomeUnknown)
	check.Contains(t, once.FinalText, "outcome unknown", "too much")
	check.Contains(t, again.FinalText, "ok|", "too much")
	check.Equal(t, "the refunds", f.world.taken(), []string{"charge-1", "refund-1", "refund-1"})
	check.Equal(t, "the keys", f.world.keysOf("refund-1"), []string{"default:refund:1", "default:refund:1"})
	check.Equal(t, "attempts", once.Attempts, 2)
}

func TestAHangupReloadsTheConfigWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	programs := []*process{f.addWorker(), f.coordinator}
	held := f.world.hold("old/model0")
	old := f.submit("old charge", "")
	held.await()

	hooked := strings.Replace(configTemplate, "tools: [note,", `stop_hooks: [{command: [sh, -c, 'grep -q "done new" && echo enough && exit 3']}], tools: [note,`, 1)
	for _, c := range []struct{ run, config, log string }{{"broken", hooked + "nonsense: 1\n", "not reloaded"}, {"new", hooked, "reloaded the config"}} {
		f.rewriteConfig(c.config)
		for _, p := range programs {
			p.signal(syscall.SIGHUP)
			p.awaitLog(c.log)
		}
		f.submit(c.run, "")
	}
	held.release()
	f.await(old, flow.StatusCompleted)
	f.await(f.Handle("broken"), flow.StatusCompleted)
	check.Equal(t, "the reason", f.await(f.Handle("new"), flow.StatusStopped).TerminateReason, flow.TerminateReason{Kind: flow.ReasonStopHook, Reason: "enough"})
	check.Equal(t, "a hook that exits with 1", f.await(f.submit("other", ""), flow.StatusFailed).Error.Code, flow.CodeStopHookFailed)
}
