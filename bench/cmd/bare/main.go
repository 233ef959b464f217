// Command bare is the agent loop with no durability: the ceiling.
package main

import (
	"context"

	"github.com/flowfleet/flowfleet/bench/agent"
	"github.com/flowfleet/flowfleet/bench/rig"
)

func main() {
	rig.Main(func() rig.Peer { return rig.Peer{Connect: func() rig.Run { return run }} })
}

func run(ctx context.Context, prompt string) (string, error) {
	return agent.Loop(prompt,
		func(m []agent.Message) (agent.Reply, error) { return agent.Model(ctx, m) },
		func(args string) (string, error) { return agent.Echo(ctx, args) })
}
