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
	// owed is how many of those were expected promptly and have not come. If that lasts, the queue is
	// slow, until all that it is asked for has come.
	owed int
	slow bool
	// latest is the highest stream sequence received.
	latest uint64
}

// ready reports whether the queue can be counted on for what it is asked. One with a backlog cannot if
// its tenant is at its cap, or if other workers have taken the backlog.
func (l *lane) ready() bool { return l.backlog > 0 && !l.slow }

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
		l.asked, l.owed = 0, 0
	}
}

// expect notes what each queue owes for which slots are being kept free, and reports whether there is one.
func (c *credits) expect() (owing bool) {
	for _, l := range c.lanes {
		if l.ready() && l.asked > 0 {
			l.owed, owing = l.asked, true
		}
	}
	return owing
}

// check stops counting on the queues that still owe something.
func (c *credits) check() {
	for _, l := range c.lanes {
		l.slow, l.owed = l.slow || l.owed > 0, 0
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
	l.owed, l.slow = max(0, l.owed-1), l.slow && l.asked > 0
	if started {
		c.lanes = append(slices.Delete(c.lanes, i, i+1), l)
	} else {
		l.backlog++ // it goes back, and its queue keeps its turn
	}
}

// spend calls pull for each queue that should be asked for more, given the number of free slots.
//
// Queues that are ready share the free slots exactly. Each of the others is asked for at least one, as
// work may turn up in any, and even with no slot to spare: that is how it gets its turn at the next.
// What there is no slot for goes straight back, to the head of its queue.
func (c *credits) spend(free int, pull func(q queue, n int)) {
	ask := func(l *lane, n int) {
		l.asked += n
		pull(l.queue, n)
	}
	spare, busy := free, 0
	for _, l := range c.lanes {
		if l.ready() {
			spare, busy = spare-l.asked, busy+1
		}
	}
	for _, l := range c.lanes {
		if !l.ready() {
			continue
		}
		if n := min((spare+busy-1)/busy, l.backlog-l.asked); n > 0 {
			ask(l, n)
			spare -= n
		}
		busy--
	}
	for i, l := range c.lanes {
		servedLast := i == len(c.lanes)-1 // so all the others come first, whatever it has
		if share := max(1, free/len(c.lanes)); !l.ready() && 2*l.asked < share && (spare > 0 || !servedLast) {
			ask(l, share-l.asked) // top up in halves, not after every run
		}
	}
}
