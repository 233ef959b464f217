package flow

import (
	"cmp"
	"time"
)

// Storage holds the limits on what the store takes and keeps. A zero limit means its default.
type Storage struct {
	// Retention is how long a run is kept after its end. Zero keeps everything.
	Retention time.Duration
	// QueueDepth is how many of a tenant's runs may wait for a worker.
	QueueDepth int
	// InputBytes bounds the blobs that the input of one request names.
	InputBytes int64
	// UploadBytes bounds a tenant's uploads that no run has used yet.
	UploadBytes int64
}

// InForce fills in the defaults.
func (s Storage) InForce() Storage {
	s.QueueDepth = cmp.Or(s.QueueDepth, 100_000)
	s.InputBytes = cmp.Or(s.InputBytes, 64<<20)
	s.UploadBytes = cmp.Or(s.UploadBytes, 1<<30)
	return s
}

// UploadLife is how long an upload lasts: an hour, or less with a short retention.
func (s Storage) UploadLife() time.Duration {
	return min(time.Hour, max(time.Minute, cmp.Or(s.Retention, time.Hour)))
}

// The codes of refusals that name something which is not stored.
const (
	CodeUnknownBlob    Code = "unknown_blob"
	CodeUnknownSession Code = "unknown_session"
)

// A DeleteRequest asks for a session to be erased. Given a run in its place, it means that run's session.
type DeleteRequest struct {
	Session string `json:"session,omitempty"`
	RunID   string `json:"run_id,omitempty"`
	// Force cancels the session's runs that are not over. Without it, they make the request fail.
	Force bool `json:"force,omitzero"`
	// Poll erases nothing more, and only waits for a [Deletion] that was pending.
	Poll bool `json:"poll,omitzero"`
}

// A Deletion says that a session is erased, or is sure to be.
type Deletion struct {
	Session string `json:"session"`
	// Pending means that its records are still being overwritten.
	Pending bool `json:"pending"`
}
