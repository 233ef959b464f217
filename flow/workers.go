package flow

import "time"

// A WorkerList holds the workers that answered just now, and the calling tenant's work in each pool.
type WorkerList struct {
	Workers []WorkerInfo `json:"workers"`
	Backlog []Backlog    `json:"backlog"`
}

// A Backlog is one tenant's work in one pool. A parked run is no part of it.
type Backlog struct {
	Tenant string `json:"tenant"`
	Pool   string `json:"pool"`
	// Queued counts the runs that no worker has been given yet, and OldestMS is the longest that one
	// of them has waited.
	Queued   int   `json:"queued"`
	OldestMS int64 `json:"oldest_ms"`
	// InFlight counts the runs that a worker has, or has given back for the next one.
	InFlight int `json:"in_flight"`
	// Demand is how many slots the work could fill: all of it, up to the tenant's MaxConcurrent.
	Demand int `json:"demand"`
}

// Plus returns b with the work of c added.
func (b Backlog) Plus(c Backlog) Backlog {
	b.Queued, b.InFlight, b.Demand = b.Queued+c.Queued, b.InFlight+c.InFlight, b.Demand+c.Demand
	b.OldestMS = max(b.OldestMS, c.OldestMS)
	return b
}

// WorkerInfo is what a worker says of itself.
type WorkerInfo struct {
	ID string `json:"id"`
	// Host and PID are left out where the fleet has users.
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Pool    string    `json:"pool"`
	Slots   int       `json:"slots"`
	Running int       `json:"running"`
	Started time.Time `json:"started"`
	// Draining means that it takes no more runs and is handing over those it has.
	Draining bool `json:"draining"`
}
