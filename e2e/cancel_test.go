package e2e

import (
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestCancel(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		unstarted := f.submit("a", "s")
		check.OK(t, unstarted.Cancel(f.ctx))
		check.Equal(t, "attempts with no worker", f.await(unstarted, flow.StatusCancelled).Attempts, 0)

		f.addWorker("--slots", "1")
		inTool, inModel := f.world.hold("b/tool0"), f.world.hold("d/model0")
		b, c, d, e := f.submit("b charge", "s"), f.submit("c", "s"), f.submit("d", "s"), f.submit("e", "s")
		inTool.await()
		check.OK(t, c.Cancel(f.ctx))
		f.await(c, flow.StatusCancelled) // while b has the session and the only slot

		check.OK(t, b.Cancel(f.ctx))
		inTool.awaitAbandoned()
		check.Equal(t, "the cancelled effect", f.await(b, flow.StatusCancelled).ToolTimeline[0].Error, flow.OutcomeUnknown)

		f.awaitEvent(d, flow.EventDelta)
		check.OK(t, d.Cancel(f.ctx))
		inModel.awaitAbandoned()
		check.Equal(t, "the text that was seen", f.await(d, flow.StatusCancelled).FinalText, "done ")

		f.await(e, flow.StatusCompleted)
		check.OK(t, e.Cancel(f.ctx))
		f.await(e, flow.StatusCompleted)
		check.Equal(t, "steps", f.world.taken(), []string{"b/model0", "b/tool0", "d/model0", "e/model0"})
		var roles []string
		for _, message := range f.world.promptOf("e/model0") {
			roles = append(roles, message.Role)
		}
		check.Equal(t, "the conversation", roles, []string{"user", "assistant", "tool", "user", "assistant", "user"})
	})
}

func TestCancelOutlivesTheCoordinatorAndTheWorker(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		worker, held := f.addWorker(), f.world.hold("a/model0")
		handle := f.submit("a charge", "")
		held.await()
		worker.signal(syscall.SIGSTOP) // so that it cannot hear
		check.OK(t, handle.Cancel(f.ctx))
		f.coordinator.kill()
		worker.kill()

		f.restartCoordinator()
		f.addWorker()
		f.await(handle, flow.StatusCancelled)
		check.Equal(t, "steps", f.world.taken(), []string{"a/model0"})
	})
}
