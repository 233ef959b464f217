package main

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A count is a way in which a promise can be broken. docs/faults.md defines each.
type count string

const (
	lostRuns            count = "lost runs"
	secondOutcomes      count = "second outcomes"
	overlappingSessions count = "overlapping sessions"
	reorderedSessions   count = "reordered sessions"
	repeatedEffects     count = "repeated effects"
	repeatedCalls       count = "repeated finished calls"
	missingFromLedger   count = "calls missing from the ledger"
	takenFromLive       count = "runs taken from live workers"
	unaccountedEffects  count = "effects without intent or approval"
	wrongOutcomes       count = "failed runs and wrong outcomes"
	wrongAnswers        count = "wrong answers from the API"
	crashes             count = "crashed or stuck processes"
)

var counts = []count{
	lostRuns, secondOutcomes, overlappingSessions, reorderedSessions, repeatedEffects, repeatedCalls,
	missingFromLedger, takenFromLive, unaccountedEffects, wrongOutcomes, wrongAnswers, crashes,
}

// A verdict is what the checker found.
type verdict struct {
	violations map[count][]string
	// seen counts what is allowed, to show that the campaign got that far.
	seen map[string]int
}

// A trial is the checking of one run.
type trial struct {
	*evidence
	*verdict
	*trail
	script *script
	id     string
}

func examine(e *evidence) *verdict {
	v := &verdict{violations: map[count][]string{crashes: e.crashed}, seen: map[string]int{}}
	for _, err := range e.wronged {
		v.violations[wrongAnswers] = append(v.violations[wrongAnswers], err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(e.plan.scripts)) {
		s := e.plan.scripts[name]
		t := &trial{evidence: e, verdict: v, trail: e.trail(e.runID(s)), script: s, id: e.runID(s)}
		if s.parent != nil && t.stored == 0 && len(e.visits[name]) == 0 {
			continue // its parent did not get that far
		}
		t.checkOutcome()
		t.checkTakeovers()
		t.checkOverlap()
		t.checkOrder()
		t.checkCalls()
		t.checkLedger()
		t.checkEffects()
	}
	return v
}

func (t *trial) violate(c count, format string, args ...any) {
	t.violations[c] = append(t.violations[c], t.id+": "+fmt.Sprintf(format, args...))
}

func (t *trial) checkOutcome() {
	feed := t.feed[t.id]
	if len(t.outcomes) == 0 || len(feed) == 0 {
		t.violate(lostRuns, "no outcome (acknowledged %t, stored %d times, %d outcomes in the stream)", t.accepted[t.id], t.stored, len(t.outcomes))
		return
	}
	o := t.outcomes[0]
	differs := slices.ContainsFunc(slices.Concat(feed, t.told[t.id]), func(other outcome) bool { return other != o })
	if t.stored > 1 || t.ends > 1 || len(t.outcomes) > 1 || len(feed) > 1 || differs {
		t.violate(secondOutcomes, "stored %d times and ended %d times; the stream has %v, the feed %v, and clients were told %v", t.stored, t.ends, t.outcomes, feed, t.told[t.id])
	}
	if !t.deserves(o) {
		t.violate(wrongOutcomes, "%+v", o)
	}
	switch {
	case t.script.parent != nil:
		t.seen["subagent runs"]++
	case o.Error.Code != "":
		t.seen["runs that ended as "+o.Error.Code]++
	default:
		t.seen["runs "+o.Status]++
	}
}

// deserves reports whether the plan, or the loss of workers, accounts for an outcome.
func (t *trial) deserves(o outcome) bool {
	s := t.script
	switch {
	case o.Status == "completed":
		return !s.hangs && len(t.replies) >= len(s.steps) && o.FinalText == t.replies[len(t.replies)-1].text
	case o.Status == "cancelled" && s.parent != nil:
		return !t.completed(s.parent)
	case o.Status == "cancelled":
		return s.cancelAfter > 0 || slices.ContainsFunc(s.peers[s.place+1:], func(later *script) bool { return later.onBusy == "interrupt" })
	case o.Error.Code == "session_conflict":
		return s.onBusy == "reject" && len(t.visits[s.name]) == 0
	}
	return o.Error.Code == "worker_crashed" && len(t.takeovers) >= 3
}

func (t *trial) completed(s *script) bool {
	outcomes := t.trailOf(s).outcomes
	return len(outcomes) > 0 && outcomes[0].Status == "completed"
}

func (t *trial) trailOf(s *script) *trail { return t.store.trail(t.runID(s)) }

// aftermath is how long after a fault its victim may still be out of reach, as it reconnects, or a
// successor that found it silent may still be reading the journal.
const aftermath = 5 * time.Second

func (t *trial) checkTakeovers() {
	for _, taken := range t.takeovers {
		worker := t.processOf[taken.from]
		i := slices.IndexFunc(t.afflictions[worker], func(a affliction) bool { return a.from.Before(taken.at) && taken.at.Before(a.until.Add(aftermath)) })
		if i < 0 {
			t.violate(takenFromLive, "from %s at %s", worker, taken.at.Format(clock))
			continue
		}
		t.seen["takeovers after "+t.afflictions[worker][i].kind]++
	}
}

// lost reports whether the run was ever taken from a process.
func (t *trial) lost(worker string) bool {
	return slices.ContainsFunc(t.takeovers, func(taken takeover) bool { return t.processOf[taken.from] == worker })
}

// checkOverlap allows a worker to be late with the step that it last journaled, if it has lost the
// run or the run was cut short.
func (t *trial) checkOverlap() {
	s := t.script
	if t.strays > 0 {
		t.violate(overlappingSessions, "%d entries after its end, or by a worker that had lost it", t.strays)
	}
	if s.parent != nil || t.first == 0 {
		return
	}
	for _, later := range s.peers[s.place+1:] {
		next, visits := t.trailOf(later), t.visits[later.name]
		if next.first > t.first && (t.ends == 0 || next.first < t.last) {
			t.violate(overlappingSessions, "%s began before it had ended", later.name)
		}
		lateStep := map[string]int{}
		for _, v := range t.visits[s.name] {
			if len(visits) == 0 || v.at.Before(visits[0].at) {
				continue
			}
			if step, again := lateStep[v.worker]; again && step != v.step || t.completed(s) && !t.lost(v.worker) {
				t.violate(overlappingSessions, "%s took step %d after %s had begun", v.worker, v.step, later.name)
			}
			lateStep[v.worker] = v.step
		}
	}
}

// checkOrder goes by the journal, and by the conversation that the provider was sent.
func (t *trial) checkOrder() {
	var remembered, possible []string
	for _, earlier := range t.script.peers[:t.script.place] {
		before := t.trailOf(earlier)
		if t.first != 0 && before.first > t.first {
			t.violate(reorderedSessions, "it began before %s", earlier.name)
		}
		if possible = append(possible, earlier.name); len(before.replies) > 0 {
			remembered = append(remembered, earlier.name)
		}
	}
	for _, v := range t.visits[t.script.name] {
		if v.op == nil && (!subsequence(remembered, v.history) || !subsequence(v.history, possible)) {
			t.violate(reorderedSessions, "the provider was shown the prompts %v, and the runs before it with a reply are %v", v.history, remembered)
			return
		}
	}
}

func subsequence(part, all []string) bool {
	for _, name := range all {
		if len(part) > 0 && part[0] == name {
			part = part[1:]
		}
	}
	return len(part) == 0
}
