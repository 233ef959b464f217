package tools

// A Source offers tools that can change while a worker runs.
type Source interface{}
