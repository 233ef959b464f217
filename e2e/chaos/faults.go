package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A kind of fault is what is done to a role, for a time between least and most.
type kind struct {
	role, action string
	least, most  time.Duration
}

func (k kind) String() string { return k.action + "-" + k.role }

const (
	brief = 100 * time.Millisecond
	// A silent worker keeps its runs for up to 20 s, so only a long fault makes it thaw into a takeover.
	long = 21 * time.Second
)

// kinds has an entry more than once to make it more likely. A leader is the node that leads the stream.
var kinds = []kind{
	{"worker", "kill", brief, time.Second}, {"worker", "kill", brief, time.Second}, {"worker", "drain", 0, brief},
	{"worker", "cut", brief, time.Second}, {"worker", "cut", time.Second, 4 * time.Second},
	{"worker", "freeze", brief, 5 * time.Second}, {"worker", "freeze", long, long + 4*time.Second},
	{"worker", "stall", time.Second, long + 4*time.Second},

	{"coordinator", "kill", brief, 2 * time.Second}, {"coordinator", "drain", 0, brief}, {"coordinator", "cut", brief, 3 * time.Second},
	{"coordinator", "freeze", brief, 10 * time.Second}, {"coordinator", "stall", time.Second, 10 * time.Second},

	{"leader", "unseat", 0, 0}, {"leader", "kill", brief, 5 * time.Second},
	{"leader", "freeze", time.Second, 12 * time.Second}, {"leader", "cut", time.Second, 12 * time.Second},
	{"follower", "kill", brief, 5 * time.Second}, {"follower", "freeze", time.Second, 12 * time.Second},
	{"follower", "stall", time.Second, 12 * time.Second},
}

// An affliction is a time in which a fault kept a process from the rest of the fleet.
type affliction struct {
	kind        string
	from, until time.Time
}

// A nemesis injects faults.
type nemesis struct {
	fleet *fleet
	api   *api
	log   io.Writer

	mu       sync.Mutex
	injected map[string]int
	total    int
	// afflictions are by the name of the process.
	afflictions map[string][]affliction
}

// A series is faults that come one after another. Several series run at once.
type series struct {
	// victims of nil stands for the nodes, of which only one may be away at a time.
	victims []*member
	kinds   []kind
	pause   time.Duration
}

// series gives one to each pair of workers, one to the coordinators and one to the nodes.
func (n *nemesis) series(only []string, pause time.Duration) (all []series) {
	add := func(victims []*member, roles ...string) {
		chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
			linkless := victims != nil && len(victims[0].links) == 0 && (k.action == "cut" || k.action == "stall")
			return linkless || !slices.Contains(roles, k.role) || len(only) > 0 && !slices.Contains(only, k.String())
		})
		if len(chosen) > 0 {
			all = append(all, series{victims, chosen, pause})
		}
	}
	for pair := range slices.Chunk(n.fleet.workers, 2) {
		add(pair, "worker")
	}
	add(n.fleet.coordinators, "coordinator")
	if !n.fleet.Embedded {
		add(nil, "leader", "follower")
	}
	return all
}

// run injects faults until calm ends, and leaves all of them healed.
func (n *nemesis) run(ctx, calm context.Context, s series, rng *rand.Rand) error {
	for sleep(calm, between(rng, 0, 2*s.pause)) {
		k := pick(rng, s.kinds...)
		lasts, victims := between(rng, k.least, k.most), s.victims
		if victims == nil {
			leader, err := n.fleet.awaitLeader(ctx, n.api)
			if err != nil || !sleep(calm, 6*s.pause) { // or the fleet would do little but wait for elections
				return err
			}
			victims = slices.DeleteFunc(slices.Clone(n.fleet.nodes), func(m *member) bool { return (m == leader) != (k.role == "leader") })
		}
		if err := n.inject(ctx, k, victims[rng.IntN(2)%len(victims)], lasts); err != nil {
			return err
		}
	}
	return nil
}

func (n *nemesis) inject(ctx context.Context, k kind, m *member, lasts time.Duration) (err error) {
	p, from := n.fleet.current(m), time.Now()
	if k.action == "unseat" {
		if _, err := n.api.nc.Request("$JS.API.STREAM.LEADER.STEPDOWN."+streamName, nil, 3*time.Second); err != nil {
			return nil // it may not have happened, so it is not counted
		}
	}
	n.count(k, p, lasts)
	afflicted := n.cutOffBy(k, m)
	switch k.action {
	case "kill", "drain":
		err = n.replace(ctx, k, m, lasts)
	case "freeze":
		p.signal(syscall.SIGSTOP)
		sleep(ctx, lasts)
		p.signal(syscall.SIGCONT)
	case "cut":
		m.setLinks(cut)
		sleep(ctx, lasts)
		m.setLinks(whole)
	case "stall":
		m.setLinks(stalled)
		sleep(ctx, lasts)
		m.setLinks(whole)
	}
	a := affliction{kind: k.String(), from: from, until: time.Now()}
	if k.action == "kill" {
		a.until = from.AddDate(1, 0, 0)
	} else {
		afflicted = append(afflicted, n.cutOffBy(k, m)...)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range afflicted {
		n.afflictions[name] = append(n.afflictions[name], a)
	}
	return err
}

func (n *nemesis) replace(ctx context.Context, k kind, m *member, after time.Duration) error {
	p := n.fleet.current(m)
	p.end(map[string]syscall.Signal{"kill": syscall.SIGKILL, "drain": syscall.SIGTERM}[k.action])
	select {
	case <-p.exited:
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return fmt.Errorf("%s has not exited", p.name)
	}
	sleep(ctx, after)
	if err := n.fleet.revive(m); err != nil || m.http == "" {
		return err
	}
	return n.fleet.awaitReady(ctx, m)
}

// cutOffBy returns the workers that a fault keeps from the fleet: its victim, or those connected to a
// node that is frozen or apart. A node that dies cuts no one off, since the others can be reached at once.
func (n *nemesis) cutOffBy(k kind, m *member) (names []string) {
	if k.role == "worker" && k.action != "drain" {
		return []string{n.fleet.current(m).name}
	}
	node := slices.Index(n.fleet.nodes, m)
	if node < 0 || k.action == "kill" || k.action == "unseat" {
		return nil
	}
	for _, w := range n.fleet.workers {
		if w.links[node].inUse() {
			names = append(names, n.fleet.current(w).name)
		}
	}
	return names
}

func (m *member) setLinks(state linkState) {
	for _, l := range m.links {
		l.set(state)
	}
}

func (n *nemesis) count(k kind, p *process, lasts time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.injected[k.String()]++
	n.total++
	fmt.Fprintf(n.log, "%s %s %s (pid %d) for %s\n", time.Now().Format(clock), k, p.name, p.cmd.Process.Pid, lasts.Round(time.Millisecond))
}

func (n *nemesis) soFar() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.total
}
