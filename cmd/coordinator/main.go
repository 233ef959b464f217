// Command coordinator serves a fleet's API, with a NATS server of its own or on yours.
package main

import (
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/coordinate"
)

func main() {
	cli.Main("coordinator", "Accept runs for a fleet of workers.", &coordinate.Command{})
}
