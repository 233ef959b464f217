package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// A script is all that the provider, the tools and the client will do in one run.
type script struct {
	// name is the first word of the prompt and, unless this is a subagent, the run's id.
	name            string
	session, onBusy string
	// peers are the runs of the session, in the order in which they are submitted, and place is this one's.
	peers  []*script
	place  int
	parent *script
	steps  []step
	// cancelAfter, unless zero, is how long after its acceptance the run is cancelled.
	cancelAfter time.Duration
	// hangs means that the last reply never ends, so that a cancel which is lost loses the run.
	hangs bool
	// gated means that the run, or a subagent, will ask for an approval.
	gated bool
}

// A step is one reply, and the tool calls that it asks for.
type step struct {
	// mishaps befall the first tries at the reply. They are too few to use up the harness's retries.
	mishaps []mishap
	takes   time.Duration
	ops     []*op
}

type mishap int

const (
	rateLimited mishap = iota
	rateLimitedForLong
	serverError
	streamEndsEarly
	connectionDrops
	mishapKinds
)

// An op is one tool call. Its name is its id and its argument.
type op struct {
	name, tool string
	script     *script
	step       int
	takes      time.Duration
	// allow is the decision on its approval, if it needs one.
	allow bool
}

// The tools, as fleet.yaml has them.
const (
	charge   = "charge" // an effect
	refund   = "refund" // an idempotent effect
	lookup   = "lookup" // no effect, so several run at once
	wire     = "wire"   // an effect that needs an approval
	subagent = "subagent"
)

// A plan is the whole workload. It does not change once it is made.
type plan struct {
	// groups are sessions, and runs that name none.
	groups  [][]*script
	scripts map[string]*script
	ops     map[string]*op

	rng *rand.Rand
}

func newPlan(seed uint64, runs int) *plan {
	p := &plan{scripts: map[string]*script{}, ops: map[string]*op{}, rng: rand.New(rand.NewPCG(seed, 0))}
	for n := 0; n < runs; {
		group, session := make([]*script, 1), ""
		if p.chance(30) {
			group, session = make([]*script, min(2+p.rng.IntN(5), runs-n)), fmt.Sprint("s", n)
		}
		for i := range group {
			s := p.newScript(fmt.Sprint("r", n), nil)
			s.session, s.peers, s.place = session, group, i
			if i > 0 && p.chance(12) {
				s.onBusy = pick(p.rng, "reject", "interrupt")
			}
			if p.chance(10) {
				s.cancelAfter, s.hangs = between(p.rng, time.Millisecond, time.Second), p.chance(50)
			}
			group[i], n = s, n+1
		}
		p.groups = append(p.groups, group)
	}
	return p
}

func (p *plan) newScript(name string, parent *script) *script {
	s := &script{name: name, parent: parent, steps: make([]step, 1+p.rng.IntN(3))}
	p.scripts[name] = s
	for i := range s.steps {
		st := &s.steps[i]
		for st.takes = p.duration(); len(st.mishaps) < 2 && p.chance(5); {
			st.mishaps = append(st.mishaps, mishap(p.rng.IntN(int(mishapKinds))))
		}
		for i < len(s.steps)-1 && (len(st.ops) == 0 || len(st.ops) < 4 && p.chance(35)) {
			st.ops = append(st.ops, p.newOp(s, i, len(st.ops)))
		}
	}
	return s
}

func (p *plan) newOp(s *script, step, index int) *op {
	o := &op{name: fmt.Sprintf("%s-%d-%d", s.name, step, index), script: s, step: step, takes: p.duration(), allow: p.chance(75)}
	p.ops[o.name] = o
	switch o.tool = pick(p.rng, charge, charge, charge, refund, refund, lookup, lookup, lookup, wire, subagent); {
	case o.tool == wire:
		s.gated = true
	case o.tool == subagent && s.parent != nil:
		o.tool = lookup
	case o.tool == subagent:
		s.gated = p.newScript(o.name, s).gated || s.gated
	}
	return o
}

// duration is mostly short. The long ones are there for a fault to land in.
func (p *plan) duration() time.Duration {
	if p.chance(10) {
		return between(p.rng, 300*time.Millisecond, 2*time.Second)
	}
	return between(p.rng, 0, 100*time.Millisecond)
}

func (p *plan) chance(percent int) bool { return p.rng.IntN(100) < percent }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)+1))
}
