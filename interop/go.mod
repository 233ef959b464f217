module github.com/flowfleet/flowfleet/interop

go 1.26.0

replace github.com/flowfleet/flowfleet => ..

require (
	github.com/flowfleet/flowfleet v0.0.0
	github.com/go-json-experiment/json v1.27.2
	github.com/nats-io/nats.go v1.56.0
)

require (
	github.com/klauspost/compress v1.20.4 // indirect
	github.com/nats-io/nkeys v0.4.17 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	golang.org/x/crypto v0.59.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)
