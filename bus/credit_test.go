package bus

import (
	"flag"
	"testing"

	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestOneQueueIsNeverAskedForMoreThanTheFreeSlots(t *testing.T) {
	check.OK(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		var c credits
		c.add([]queue{"q"})
		slots, busy, asked := rapid.IntRange(1, 20).Draw(t, "slots"), 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				if asked > 0 {
					asked, busy = asked-1, busy+1
					c.received("q", 1, rapid.IntRange(0, 30).Draw(t, "remaining"), true)
				}
			},
			"finish": func(*rapid.T) { busy = max(0, busy-1) },
			"lapse": func(*rapid.T) {
				asked = 0
				c.newRound()
			},
			"": func(t *rapid.T) {
				c.spend(slots-busy, func(_ queue, n int) { asked += n })
				if free := slots - busy; asked > free || free > 0 && asked == 0 {
					t.Fatalf("%d are asked for with %d slots free", asked, free)
				}
			},
		})
	})
}

func TestBackloggedQueuesAreServedInTurn(t *testing.T) {
	var c credits
	queues := []queue{"a", "b", "c"}
	c.add(queues)
	for _, q := range queues {
		c.received(q, 1, 1000, true)
	}
	var served []queue
	for range 6 {
		c.spend(1, func(q queue, _ int) { served = append(served, q) })
		c.received(served[len(served)-1], 1, 1000, true)
	}
	check.Equal(t, "the order", served, append(queues, queues...))
}

func TestAQueueThatDoesNotDeliverGivesItsSlotsUp(t *testing.T) {
	var c credits
	c.add([]queue{"capped", "other"})
	c.received("capped", 1, 1000, true)
	c.received("other", 2, 1000, true)
	asked := map[queue]int{}
	spend := func(free int) { c.spend(free, func(q queue, n int) { asked[q] += n }) }

	spend(8)
	check.Equal(t, "slots are kept free", c.expect(), true)
	for range 4 {
		c.received("other", 2, 1000, true)
	}
	c.check()
	spend(4)
	check.Equal(t, "what each was asked for", asked, map[queue]int{"capped": 4, "other": 8})
}
