package e2e

import (
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestSIGTERMHandsOverWithNothingRepeated(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		leaving := f.addWorker()
		inModel, inTool := f.world.hold("a/model1"), f.world.hold("b/tool0")
		a, b := f.submit("a charge charge", ""), f.submit("b charge charge", "")
		inModel.await()
		inTool.await()

		leaving.signal(syscall.SIGTERM)
		leaving.awaitLog("stopping")
		late := f.submit("c", "")
		inModel.release()
		inTool.release()
		check.Equal(t, "the exit code", leaving.wait(), 0)
		check.Equal(t, "steps taken before the handover", len(f.world.taken()), 5)

		f.addWorker()
		for _, outcome := range []*flow.Outcome{f.await(a, flow.StatusCompleted), f.await(b, flow.StatusCompleted)} {
			check.Equal(t, "attempts", outcome.Attempts, 2)
			check.Equal(t, "effects succeeded", outcome.ToolTimeline[0].Success && outcome.ToolTimeline[1].Success, true)
		}
		check.Equal(t, "the late run's attempts", f.await(late, flow.StatusCompleted).Attempts, 1)
		check.Equal(t, "repeated steps", repeats(f.world.taken()), nil)
	})
}

func TestSecondSignalCutsTheStepShort(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	leaving := f.addWorker()
	inModel, inTool := f.world.hold("a/model0"), f.world.hold("b/tool0")
	a, b := f.submit("a", ""), f.submit("b charge", "")
	inModel.await()
	inTool.await()

	leaving.signal(syscall.SIGTERM)
	leaving.awaitLog("stopping")
	leaving.signal(syscall.SIGTERM)
	check.Equal(t, "the exit code", leaving.wait(), 0)
	inTool.awaitAbandoned()

	f.addWorker()
	check.Equal(t, "a's answer", f.await(a, flow.StatusCompleted).FinalText, "done a")
	check.Equal(t, "a's calls", f.callOutcomes(a), []flow.CallOutcome{flow.CallAborted, flow.CallCompleted})
	check.Equal(t, "b's effect", f.await(b, flow.StatusCompleted).ToolTimeline[0].Error, flow.OutcomeUnknown)

	f.coordinator.signal(syscall.SIGTERM)
	check.Equal(t, "the coordinator's exit code", f.coordinator.wait(), 0)
}
