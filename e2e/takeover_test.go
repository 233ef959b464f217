package e2e

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestKilledInAModelCall(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		victim, held := f.addWorker(), f.world.hold("a/model1")
		handle := f.submit("a charge charge", "")
		held.await()
		f.addWorker()
		killed := time.Now()
		victim.kill()

		outcome := f.await(handle, flow.StatusCompleted)
		checkNoticed(t, killed)
		check.Equal(t, "the answer", outcome.FinalText, "done a")
		check.Equal(t, "attempts", outcome.Attempts, 2)
		check.Equal(t, "steps", f.world.taken(), []string{"a/model0", "a/tool0", "a/model1", "a/model1", "a/tool1", "a/model2"})
		check.Equal(t, "calls", f.callOutcomes(handle), []flow.CallOutcome{flow.CallCompleted, flow.CallLost, flow.CallCompleted, flow.CallCompleted})
	})
}

// checkNoticed tells a death that the coordinator noticed from one that was left to the 15 s
// timeout. How quickly it is noticed is a matter for the benchmarks.
func checkNoticed(t *testing.T, killed time.Time) {
	t.Helper()
	took := time.Since(killed)
	t.Logf("finished %v after the kill", took)
	check.Equal(t, "the run waited for the timeout", took > 12*time.Second, false)
}

func TestKilledInATool(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		victim := f.addWorker()
		outcomes := map[string]func() *flow.Outcome{}
		for _, tool := range []string{"charge", "refund", "lookup"} {
			held := f.world.hold(tool + "/tool1")
			handle := f.submit(tool+" charge "+tool, "")
			held.await()
			outcomes[tool] = func() *flow.Outcome { return f.await(handle, flow.StatusCompleted) }
		}
		f.addWorker()
		victim.kill()

		check.Equal(t, "the effect's error", outcomes["charge"]().ToolTimeline[1].Error, flow.OutcomeUnknown)
		check.Equal(t, "runs of the effect", len(f.world.keysOf("charge/tool1")), 1)
		check.Contains(t, f.world.promptOf("charge/model2")[4].Content, "outcome unknown")
		for _, tool := range []string{"refund", "lookup"} {
			check.Equal(t, tool+" succeeded", outcomes[tool]().ToolTimeline[1].Success, true)
			key := "default:" + tool + ":2"
			check.Equal(t, "the keys of "+tool, f.world.keysOf(tool+"/tool1"), []string{key, key})
		}
		check.Equal(t, "repeated steps", repeats(f.world.taken()), map[string]int{"refund/tool1": 2, "lookup/tool1": 2})
	})
}

// repeats returns the steps that were taken more than once.
func repeats(steps []string) map[string]int {
	counts, repeated := map[string]int{}, map[string]int{}
	for _, step := range steps {
		if counts[step]++; counts[step] > 1 {
			repeated[step] = counts[step]
		}
	}
	return repeated
}

func TestFrozenInAModelCallAndInATool(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		victim := f.addWorker()
		inModel, inTool := f.world.hold("a/model1"), f.world.hold("b/tool0")
		a, b := f.submit("a charge charge", "sa"), f.submit("b charge charge", "")
		inModel.await()
		inTool.await()
		successor := f.addWorker()
		frozen := time.Now()
		victim.signal(syscall.SIGSTOP)

		// The successor is kept in the middle of one run, and finishes the other, while the victim thaws.
		resumed := f.world.hold("a/model2")
		resumed.await()
		t.Logf("resumed %v after the freeze", time.Since(frozen))
		first := f.await(b, flow.StatusCompleted)
		inModel.release()
		inTool.release()
		victim.signal(syscall.SIGCONT)
		eventually(t, "the victim to give its runs up", func() bool {
			workers, _ := f.Workers(f.ctx)
			return len(workers) == 2 && workers[0].Running+workers[1].Running == 1
		})
		resumed.release()

		check.Equal(t, "a's attempts", f.await(a, flow.StatusCompleted).Attempts, 2)
		check.Equal(t, "b's outcome after the thaw", f.await(b, flow.StatusCompleted), first)
		check.Equal(t, "b's interrupted effect", first.ToolTimeline[0].Error, flow.OutcomeUnknown)
		check.Equal(t, "repeated steps", repeats(f.world.taken()), map[string]int{"a/model1": 2})

		successor.kill()
		f.await(f.submit("c charge", "sa"), flow.StatusCompleted) // the victim is as good as new
	})
}

func TestAThawedWorkerDoesNotBlockTheNextTakeover(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	thawed, first, second := f.addWorker(), f.world.hold("a/model0"), f.world.hold("a/model0")
	handle := f.submit("a", "")
	first.await()
	successor := f.addWorker()
	thawed.signal(syscall.SIGSTOP)
	second.await()

	thawed.signal(syscall.SIGCONT)
	first.awaitAbandoned() // though its call would never have ended
	successor.kill()
	check.Equal(t, "attempts", f.await(handle, flow.StatusCompleted).Attempts, 3)
}

func TestKilledUnderLoad(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		const runs, slots = 400, 16
		victim, stuck := f.addWorker("--slots", fmt.Sprint(slots)), f.world.hold("r0/model0")
		var wg sync.WaitGroup
		takeovers := make([]int, runs)
		for i := range runs {
			handle := f.submit(fmt.Sprintf("r%d note note", i), "")
			wg.Go(func() {
				outcome, err := handle.Wait(f.ctx)
				if err != nil || outcome.FinalText != "done "+handle.RunID {
					t.Errorf("run %s: %+v, %v", handle.RunID, outcome, err)
					return
				}
				takeovers[i] = outcome.Attempts - 1
			})
			switch i {
			case 0:
				stuck.await()
				f.addWorker("--slots", fmt.Sprint(slots))
			case runs / 2:
				victim.kill()
			}
		}
		wg.Wait()
		check.Equal(t, "takeovers of the first run", takeovers[0], 1)
		for step, times := range repeats(f.world.taken()) {
			var run int
			_, err := fmt.Sscanf(step, "r%d/", &run)
			check.OK(t, err)
			if takeovers[run] -= times - 1; takeovers[run] < 0 {
				t.Errorf("%s was taken %d times, which is more than its run's takeovers explain", step, times)
			}
		}
	})
}

func TestARunThatKillsItsWorkersFails(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	holds := []*hold{f.world.hold("a/model1"), f.world.hold("a/model1"), f.world.hold("a/model1")}
	handle := f.submit("a charge", "s")
	for _, held := range holds {
		victim := f.addWorker()
		held.await()
		victim.kill()
	}
	f.addWorker()

	outcome := f.await(handle, flow.StatusFailed)
	check.Equal(t, "the error", outcome.Error.Code, flow.CodeWorkerCrashed)
	check.Equal(t, "tokens so far", outcome.TotalTokens, 110)
	f.await(f.submit("b", "s"), flow.StatusCompleted)
	f.checkOutcomes()
}
