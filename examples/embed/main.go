// Command embed is a worker with a tool written in Go. Start it beside a coordinator that has the
// fleet.yaml in this folder.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

type order struct {
	ID string `json:"id" jsonschema:"the order's number"`
}

func main() {
	track := tools.Func("track", "Say where an order is.", func(_ context.Context, _ tools.Call, o order) (string, error) {
		return "order " + o.ID + " is in transit", nil
	})
	track.Claim = tools.Shared // it changes nothing, so it may run again after a crash

	providers, err := profile.Build(nil, os.Getenv) // the presets: ollama and openai
	if err != nil {
		log.Fatal(err)
	}
	w, err := worker.New(worker.Config{URL: os.Getenv("NATS_URL"), Providers: providers, Tools: append(tools.Builtins(), track)})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	if err := w.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
