package main

import (
	"slices"
	"time"
)

// checkCalls finds each journaled reply in the provider's log. No step may be asked for once it has
// one, except by a worker that lost the run with that very call on its way.
func (t *trial) checkCalls() {
	visits, finished := t.visits[t.script.name], map[int]time.Time{}
	for _, r := range t.replies {
		i := slices.IndexFunc(visits, func(v visit) bool { return v.op == nil && v.reply == r.text && !v.mishap })
		if i < 0 {
			t.violate(wrongOutcomes, "the provider never finished the reply %q", r.text)
			continue
		}
		if _, again := finished[visits[i].step]; again {
			t.violate(repeatedCalls, "step %d has two replies in the journal", visits[i].step)
			continue
		}
		finished[visits[i].step] = r.stored
	}
	late := map[string]bool{}
	for _, v := range visits {
		if v.op != nil {
			continue
		}
		if t.seen["provider requests"]++; v.mishap {
			t.seen["provider errors and broken streams"]++
		}
		if stored, ok := finished[v.step]; !ok || v.at.Before(stored) {
			continue
		}
		if late[v.worker] || !t.lost(v.worker) {
			t.violate(repeatedCalls, "%s asked for step %d at %s, after its reply was stored", v.worker, v.step, v.at.Format(clock))
			continue
		}
		late[v.worker] = true
		t.seen["provider requests that came late from a deposed worker"]++
	}
}

// checkLedger gives each request an entry of its own, by the same worker and from before it arrived.
func (t *trial) checkLedger() {
	ledger := slices.Clone(t.ledgers[t.id])
	for _, entry := range ledger {
		if entry.Outcome == "lost" {
			t.seen["provider requests lost with their worker"]++
		}
	}
	for _, v := range t.visits[t.script.name] {
		if v.op != nil {
			continue
		}
		i := slices.IndexFunc(ledger, func(e ledgerEntry) bool {
			return e.Outcome != "denied" && e.Started.Before(v.at) && t.processOf[e.Worker] == v.worker
		})
		if i < 0 {
			t.violate(missingFromLedger, "step %d, by %s at %s", v.step, v.worker, v.at.Format(clock))
			continue
		}
		ledger = slices.Delete(ledger, i, i+1)
	}
}

func (t *trial) checkEffects() {
	for _, st := range t.script.steps {
		for _, o := range st.ops {
			if o.tool != subagent {
				t.checkOp(o, slices.DeleteFunc(slices.Clone(t.visits[t.script.name]), func(v visit) bool { return v.op != o }))
			}
		}
	}
}

func (t *trial) checkOp(o *op, executions []visit) {
	result, ended := t.results[o.name]
	if result.unknown {
		t.seen["effects reported as outcome unknown"]++
	}
	switch denied := o.tool == wire && !o.allow; {
	case result.succeeded && len(executions) == 0:
		t.violate(wrongOutcomes, "%s is said to have succeeded, and never ran", o.name)
	case t.completed(t.script) && !result.succeeded && !denied && (!result.unknown || len(t.takeovers) == 0):
		t.violate(wrongOutcomes, "%s has no result, and no takeover explains that", o.name)
	case ended && !result.succeeded && !result.unknown && o.tool != lookup && len(executions) > 0:
		t.violate(wrongOutcomes, "%s had its effect, and is said to have had none", o.name)
	}
	for i, v := range executions {
		t.seen["tool executions"]++
		if intent, ok := t.intents[o.name]; o.tool != lookup && (!ok || v.at.Before(intent)) {
			t.violate(unaccountedEffects, "%s ran before its intent was stored", o.name)
		}
		if o.tool == wire && !t.approved[o.name] {
			t.violate(unaccountedEffects, "%s ran without an approval", o.name)
		}
		switch {
		case i == 0:
		case o.tool == charge || o.tool == wire:
			t.violate(repeatedEffects, "%s ran on %s, and again on %s", o.name, executions[0].worker, v.worker)
		case v.key == "" || v.key != executions[0].key:
			t.violate(repeatedEffects, "%s ran again with another key", o.name)
		case result.succeeded && v.at.After(result.stored) && !t.lost(v.worker):
			t.violate(repeatedCalls, "%s ran again after its result was stored", o.name)
		default:
			t.seen["idempotent or read-only tools run again with their key"]++
		}
	}
}
