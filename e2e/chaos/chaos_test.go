package main

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestMain(m *testing.M) {
	actAsTool()
	os.Exit(m.Run())
}

// The faults are those from which a fleet recovers without waiting for a timeout.
func TestShortCampaign(t *testing.T) {
	c := &Campaign{
		Setup: Setup{Seed: 1, Workers: 3}, Runs: 48, Faults: 8, Clients: 32, Pause: 200 * time.Millisecond,
		Only: []string{"kill-worker", "drain-worker", "drain-coordinator", "unseat-leader"},
	}
	check.OK(t, c.stage(t.Context(), newPlan(c.Seed, c.Runs), func(f *fleet, cl *clients) error {
		e, err := c.conduct(t.Context(), f, cl, t.Output())
		if err != nil {
			return err
		}
		v := examine(e)
		if v.print(t.Output()); len(v.broken()) > 0 {
			return errBroken
		}
		testCheckerNotices(t, e)
		return nil
	}))
}

// testCheckerNotices falsifies a campaign's evidence, in one way for each count.
func testCheckerNotices(t *testing.T, e *evidence) {
	first, second := completedPair(t, e)
	lastVisit := func(s *script) visit { return e.visits[s.name][len(e.visits[s.name])-1] }
	repeat := func(e *evidence, s *script, v visit) {
		v.at, v.worker = time.Now(), "another"
		e.visits[s.name] = append(slices.Clone(e.visits[s.name]), v)
	}
	effect := e.visits[first.name][slices.IndexFunc(e.visits[first.name], isCharge)]
	for want, falsify := range map[count]func(*evidence, *trail){
		lostRuns:            func(_ *evidence, run *trail) { run.outcomes = nil },
		secondOutcomes:      func(_ *evidence, run *trail) { run.outcomes = slices.Repeat(run.outcomes, 2) },
		overlappingSessions: func(e *evidence, run *trail) { run.last = e.trail(second.name).last },
		reorderedSessions:   func(e *evidence, run *trail) { run.first = e.trail(second.name).last },
		repeatedEffects:     func(e *evidence, _ *trail) { repeat(e, first, effect) },
		repeatedCalls:       func(e *evidence, _ *trail) { repeat(e, second, lastVisit(second)) },
		missingFromLedger:   func(e *evidence, _ *trail) { delete(e.ledgers, first.name) },
		unaccountedEffects:  func(_ *evidence, run *trail) { run.intents = nil },
		wrongOutcomes:       func(_ *evidence, run *trail) { run.outcomes = []outcome{{Status: "failed"}} },
		takenFromLive: func(e *evidence, run *trail) {
			call := e.ledgers[first.name][0]
			run.takeovers = []takeover{{from: call.Worker, at: call.Started}}
			delete(e.afflictions, e.processOf[call.Worker])
		},
	} {
		forged, run := *e, *e.trail(first.name)
		forged.store = &store{trails: maps.Clone(e.trails), children: e.children}
		forged.visits, forged.ledgers, forged.afflictions = maps.Clone(e.visits), maps.Clone(e.ledgers), maps.Clone(e.afflictions)
		forged.trails[first.name] = &run
		falsify(&forged, &run)
		if broken := examine(&forged).broken(); !slices.Contains(broken, want) {
			t.Errorf("the checker missed %s, and found %q", want, broken)
		}
	}
}

func isCharge(v visit) bool { return v.op != nil && v.op.tool == charge }

// completedPair returns two runs of a session that completed, the first with an effect.
func completedPair(t *testing.T, e *evidence) (first, second *script) {
	for _, group := range e.plan.groups {
		completed := slices.DeleteFunc(slices.Clone(group), func(s *script) bool { return e.trail(s.name).outcomes[0].Status != "completed" })
		if i := slices.IndexFunc(completed, func(s *script) bool { return slices.ContainsFunc(e.visits[s.name], isCharge) }); 0 <= i && i < len(completed)-1 {
			return completed[i], completed[i+1]
		}
	}
	t.Fatal("no session has two such runs")
	return nil, nil
}

func TestJudgeTellsALeakFromAWarmUp(t *testing.T) {
	g := gauge{"worker0", "goroutines", 10}
	check.OK(t, judge(t.Output(), map[gauge][]float64{g: {10, 50, 90, 100, 90, 100, 100, 400, 105}}))
	if judge(t.Output(), map[gauge][]float64{g: {50, 60, 70, 80, 90, 100, 110, 120, 130}}) == nil {
		t.Error("steady growth was called flat")
	}
}
