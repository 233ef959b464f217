package flow

import "time"

// A WorkerList holds the workers that answered just now.
type WorkerList struct {
	Workers []WorkerInfo `json:"workers"`
}

// WorkerInfo is what a worker says of itself.
type WorkerInfo struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Pool    string    `json:"pool"`
	Slots   int       `json:"slots"`
	Running int       `json:"running"`
	Started time.Time `json:"started"`
	// Draining means that it takes no more runs and is handing over those it has.
	Draining bool `json:"draining"`
}
