package bus

import "slices"

// credits decides how many wake-ups to ask of each of a pool's queues, so that a worker takes only
// what it can start now and serves its tenants in turn. It does no I/O.
//
// Every pull lapses when its round ends, and the count starts again. So a pull that a server
// forgets, in a restart or an election, costs at most one round.
type credits struct {
	// lanes are ordered by when each was last served, the longest ago first.
	lanes []*lane
}

type lane struct {
	queue queue
	// asked is how many wake-ups were asked for this round and have not come.
	asked int
	// backlog is how many the queue was last seen to hold.
	backlog int
	// latest is the highest stream sequence received.
	latest uint64
}

func (c *credits) index(q queue) int {
	return slices.IndexFunc(c.lanes, func(l *lane) bool { return l.queue == q })
}

func (c *credits) add(queues []queue) {
	for _, q := range queues {
		if c.index(q) < 0 {
			c.lanes = append(c.lanes, &lane{queue: q})
		}
	}
}

func (c *credits) newRound() {
	for _, l := range c.lanes {
		if l.asked > 0 {
			l.backlog = 0 // other workers took it
		}
		l.asked = 0
	}
}

// received notes a delivery, with the number that remain behind it.
func (c *credits) received(q queue, seq uint64, remaining int, started bool) {
	i := c.index(q)
	if i < 0 {
		return
	}
	l := c.lanes[i]
	l.asked, l.backlog, l.latest = max(0, l.asked-1), remaining, max(l.latest, seq)
	if started {
		c.lanes = append(slices.Delete(c.lanes, i, i+1), l)
	} else {
		l.backlog++ // it goes back, and its queue keeps its turn
	}
}

// spend calls pull for each queue that should be asked for more, given the number of free slots.
//
// Queues with a backlog share the free slots exactly. Each of the others is asked for at least one,
// as work may turn up in any. With several tenants that can bring more than there are slots for,
// which then goes straight back.
func (c *credits) spend(free int, pull func(q queue, n int)) {
	if free <= 0 || len(c.lanes) == 0 {
		return
	}
	ask := func(l *lane, n int) {
		l.asked += n
		pull(l.queue, n)
	}
	share := max(1, free/len(c.lanes))
	spare, busy := free, 0
	for _, l := range c.lanes {
		switch {
		case l.backlog > 0:
			spare, busy = spare-l.asked, busy+1
		case 2*l.asked < share: // top up in halves, not after every run
			ask(l, share-l.asked)
		}
	}
	for _, l := range c.lanes {
		if l.backlog == 0 {
			continue
		}
		if n := min((spare+busy-1)/busy, l.backlog-l.asked); n > 0 {
			ask(l, n)
			spare -= n
		}
		busy--
	}
}
