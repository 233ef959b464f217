// Command worker executes a fleet's runs.
package main

import (
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
)

func main() {
	cli.SpaceCollections(48 << 20)
	cli.Main("worker", "Execute a fleet's runs. Add workers to scale.", &work.Command{})
}
