package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestFiftyRunsInASessionKeepTheirOrder(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		for range 3 {
			f.addWorker("--slots", "4")
		}
		var last *client.FlowHandle
		var want []string
		for i := range 50 {
			name := fmt.Sprint("r", i)
			last = f.submit(name+" note", "a session.with * any > text")
			want = append(want, name+"/model0", name+"/model1")
		}
		f.await(last, flow.StatusCompleted)
		check.Equal(t, "steps", f.world.taken(), want)

		remembered := f.world.promptOf("r49/model0")
		check.Equal(t, "messages remembered", len(remembered), 49*4+1)
		for i := range 49 {
			check.Equal(t, "an earlier answer", remembered[4*i+3].Content, fmt.Sprint("done r", i))
		}
	})
}

// Each submit is timed to land around the end of the run before it, and nothing follows that could
// make up for a lost wake-up.
func TestSubmitRacingTheEndOfThePreviousRun(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		const lanes, races = 8, 250
		f.addWorker()
		f.addWorker()
		var wg sync.WaitGroup
		for lane := range lanes {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(lane)))
				for race := range races {
					if err := f.race(fmt.Sprintf("l%d-%d", lane, race), race%2 == 0, random); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		wg.Wait()
		check.Equal(t, "steps", len(f.world.taken()), 2*lanes*races)
	})
}

// race runs two in a session, whose name is either given or made up for the first.
func (f *fleet) race(name string, named bool, random *rand.Rand) error {
	first, held := request(name+"a", ""), f.world.hold(name+"a/model0")
	if named {
		first.Session = name
	}
	began := time.Now()
	handle, err := f.Submit(f.ctx, first)
	if err != nil {
		return err
	}
	commit := time.Since(began)
	select {
	case <-held.arrived:
	case <-f.ctx.Done():
		return fmt.Errorf("%sa did not start", name)
	}
	time.AfterFunc(time.Duration(random.Int64N(int64(2*commit))), held.release)

	if _, err := f.Run(f.ctx, request(name+"b", handle.Session)); err != nil {
		return fmt.Errorf("%sb: %w", name, err)
	}
	if prompt := f.world.promptOf(name + "b/model0"); len(prompt) != 3 || !strings.HasSuffix(prompt[1].Content, name+"a") {
		return fmt.Errorf("%sb did not follow the whole of %sa: %v", name, name, prompt)
	}
	return nil
}

func TestResubmitReturnsTheFirstOutcome(t *testing.T) {
	onEachTopology(t, func(t *testing.T, f *fleet) {
		f.addWorker()
		req := request("a charge", "s")
		outcomes := make([]*flow.Outcome, 20)
		var wg sync.WaitGroup
		for i := range outcomes {
			wg.Go(func() { outcomes[i], _ = f.Run(f.ctx, req) })
		}
		wg.Wait()
		first := f.await(f.Handle("a"), flow.StatusCompleted)
		for _, outcome := range outcomes {
			check.Equal(t, "the outcome of a simultaneous submit", outcome, first)
		}

		f.coordinator.kill()
		f.restartCoordinator()
		check.Equal(t, "duplicate", f.submit("a charge", "s").Duplicate, true)
		again, err := f.Run(f.ctx, req)
		check.OK(t, err)
		check.Equal(t, "the outcome after a restart", again, first)
		_, err = f.Submit(f.ctx, request("a refund", "s"))
		check.Equal(t, "another request is a conflict", flow.HasCode(err, flow.CodeRunIDConflict), true)

		f.await(f.submit("b", "s"), flow.StatusCompleted)
		check.Equal(t, "steps", f.world.taken(), []string{"a/model0", "a/tool0", "a/model1", "b/model0"})
	})
}
