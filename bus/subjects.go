// Package bus is all that the fleet does with NATS: its subjects, its store, its queues, the
// presence of its workers and the serving of its API. What these are used for is decided in
// package orchestrator; docs/architecture.md describes the two together.
package bus

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// APISubject returns where a tenant calls a verb.
func APISubject(tenant string, verb flow.Verb) string {
	return "fleet.api." + tenant + "." + string(verb)
}

// EventsSubject returns where a run's events are published.
func EventsSubject(tenant, runID string) string { return "fleet.events." + tenant + "." + runID }

// OutcomeSubject returns where a run's outcome is announced.
func OutcomeSubject(tenant, runID string) string { return "fleet.outcomes." + tenant + "." + runID }

// The stored subjects. Each continues with the tenant.
const (
	runPrefix    = "_fleet.run."    // <run>.<pool>: the accepted request, which is its first wake-up too
	wakePrefix   = "_fleet.wake."   // <run>.<pool>: later wake-ups that wait their turn
	resumePrefix = "_fleet.resume." // <run>.<pool>: later wake-ups that pass the backlog
	signalPrefix = "_fleet.signal." // <run>.<name>: what a run must hear of even if it has no worker
	inboxPrefix  = "_fleet.inbox."  // <session-hash>: a session's runs, in order
	logPrefix    = "_fleet.log."    // <session-hash>: the journal
	blobPrefix   = "_fleet.blob."   // <session-hash>.<content-hash>.<n>: pieces of a large value
	donePrefix   = "_fleet.done."   // <run>: the outcome
	usagePrefix  = "_fleet.usage."  // <day>: what was spent on one of the last UsageDays
	budgetPrefix = "_fleet.budget." // account: what is spent and lent; line: the runs that wait for more
)

// The stored subjects that are no tenant's.
const (
	bookmarkSubject = usagePrefix + "bookmark" // how far the journals have been counted
	limitPrefix     = "_fleet.limit."          // <provider-hash>: the workers that share a provider's limits
)

// The internal subjects that are not stored.
const (
	relaySubject  = "_fleet.relay"   // writes for the central committer
	workerPrefix  = "_fleet.worker." // <id>: a question to one worker
	reportSubject = "_fleet.report"  // what each worker holds
	goneSubject   = "_fleet.gone"    // a question to the coordinators: has this worker died?
	queuesSubject = "_fleet.queues"  // there may be new queues
	leaseSubject  = "_fleet.lease"   // a worker's request for a part of a budget
	noticePrefix  = "_fleet.notice." // <stored subject>: a cell has changed
)

func storedSubjects() []string {
	prefixes := []string{runPrefix, wakePrefix, resumePrefix, signalPrefix, inboxPrefix, logPrefix, blobPrefix, donePrefix, usagePrefix, budgetPrefix, limitPrefix}
	for i := range prefixes {
		prefixes[i] += ">"
	}
	return prefixes
}

func runSubject(tenant, runID, pool string) string {
	return runPrefix + tenant + "." + runID + "." + pool
}

func wakeSubject(tenant, runID, pool string) string {
	return wakePrefix + tenant + "." + runID + "." + pool
}

func resumeSubject(tenant, runID, pool string) string {
	return resumePrefix + tenant + "." + runID + "." + pool
}

func signalSubject(tenant, runID, name string) string {
	return signalPrefix + tenant + "." + runID + "." + name
}

func doneSubject(tenant, runID string) string { return donePrefix + tenant + "." + runID }

// token returns a subject's token at an index counted from 0. Every subject of ours that has a
// tenant has it at 2, and a run at 3.
func token(subject string, index int) string {
	for range index {
		_, subject, _ = strings.Cut(subject, ".")
	}
	subject, _, _ = strings.Cut(subject, ".")
	return subject
}

// A SessionKey names a session in the store. A session's name is any text, so the key holds its hash.
type SessionKey struct {
	tenant, hash string
}

// KeyOf returns the key of a tenant's session.
func KeyOf(tenant, session string) SessionKey {
	return SessionKey{tenant: tenant, hash: digest([]byte(session))}
}

func (k SessionKey) subject(prefix string) string { return prefix + k.tenant + "." + k.hash }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
