package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// With the embedded server, this kills the broker too.
func TestCoordinatorKilled(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		f.addWorker("--slots", "2")
		endsMeanwhile, outlasts := f.world.hold("a/tool0"), f.world.hold("b/tool0")
		a, b := f.submit("a charge", "s"), f.submit("b charge", "")
		endsMeanwhile.await()
		outlasts.await()
		queued := f.submit("c charge", "s")
		idle := f.addWorker()

		f.coordinator.kill()
		endsMeanwhile.release()
		f.restartCoordinator()
		f.awaitWorker(idle)
		for _, handle := range []string{a.RunID, queued.RunID} {
			checkUndisturbed(t, f.await(f.Handle(handle), flow.StatusCompleted))
		}
		outlasts.release()
		checkUndisturbed(t, f.await(b, flow.StatusCompleted))
		check.Equal(t, "repeated steps", repeats(f.world.taken()), nil)
	})
}

func checkUndisturbed(t *testing.T, outcome *flow.Outcome) {
	t.Helper()
	check.Equal(t, outcome.RunID+"'s attempts", outcome.Attempts, 1)
	check.Equal(t, outcome.RunID+"'s effect succeeded", outcome.ToolTimeline[0].Success, true)
}

// After an outage this long every wake-up is overdue, and goes to whichever worker is back first.
func TestLongOutageTakesNoRunFromALiveWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.addWorker("--slots", "1")
	held := f.world.hold("a/tool0")
	handle := f.submit("a charge", "")
	held.await()
	idle := f.addWorker()

	f.coordinator.kill()
	time.Sleep(16 * time.Second) // the length of the outage is the input
	f.restartCoordinator()
	f.awaitWorker(idle)
	f.await(f.submit("b charge", ""), flow.StatusCompleted)
	held.release()
	checkUndisturbed(t, f.await(handle, flow.StatusCompleted))
	check.Equal(t, "repeated steps", repeats(f.world.taken()), nil)
}

func TestEachNodeKilledInTurn(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	f.addWorker()
	f.addWorker()
	held := f.world.hold("long/tool0")
	long := f.submit("long charge", "")
	held.await()
	for i, name := range []string{"a", "b", "c"} {
		f.nodes[i].kill()
		checkUndisturbed(t, f.await(f.submit(name+" charge", "s"), flow.StatusCompleted))
		f.nodes[i] = f.nodes[i].again()
		f.awaitReplicas()
	}
	held.release()
	checkUndisturbed(t, f.await(long, flow.StatusCompleted))
	check.Equal(t, "repeated steps", repeats(f.world.taken()), nil)
	f.checkOutcomes()
}

// awaitReplicas waits until the cluster could lose another node.
func (f *fleet) awaitReplicas() {
	js, err := jetstream.New(f.nc)
	check.OK(f.t, err)
	eventually(f.t, "every replica to catch up", func() bool {
		ctx, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, "FLEET")
		return err == nil && !slices.ContainsFunc(stream.CachedInfo().Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})
}

func TestBothProgramsExitWhenNATSRefusesThemForGood(t *testing.T) {
	t.Parallel()
	dir, addr, probes := t.TempDir(), freeAddress(), freeAddress()
	writeFile(t, dir, "fleet.yaml", "agents: {main: {model: 'ollama:m'}}")
	serve := func(password string) *process {
		host, port, _ := strings.Cut(addr, ":")
		return start(t, command{args: []string{"nats-server", "-js", "-sd", dir, "-a", host, "-p", port, "--user", "fleet", "--pass", password}})
	}
	server, url := serve("first-secret"), "nats://fleet:first-secret@"+addr
	programs := []*process{
		start(t, command{dir: dir, args: []string{"coordinator", "--nats", url, "--http", probes}}),
		start(t, command{dir: dir, args: []string{"worker", "--nats", url}}),
	}
	for _, p := range programs {
		p.awaitLog("msg=ready")
	}
	server.kill()
	serve("second-secret")
	for _, p := range programs {
		check.Equal(t, "the exit code", p.wait(), 1)
		check.Contains(t, strings.ToLower(p.stderr.String()), "authorization violation")
		check.Equal(t, "the password is logged", strings.Contains(p.stderr.String(), "first-secret"), false)
	}
}
