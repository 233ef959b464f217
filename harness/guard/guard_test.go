package guard_test

import (
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
)

func mustGuard(t interface{ Fatal(...any) }, rules ...flow.Guardrail) *guard.Guard {
	g, err := guard.New(rules)
	if err != nil {
		t.Fatal(err)
	}
	return g
}
