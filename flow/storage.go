package flow

// Storage holds the limits on what the store takes and keeps.
type Storage struct{}
