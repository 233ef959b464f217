// Command goclient submits its argument as a prompt, and prints the answer as it is written.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

func main() {
	if err := ask(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, prompt string) error {
	nc, err := client.Dial(os.Getenv("NATS_URL"))
	if err != nil {
		return err
	}
	defer nc.Close()
	fleet, err := client.New(nc, client.Options{})
	if err != nil {
		return err
	}

	handle, err := fleet.Submit(ctx, flow.Request{Input: flow.Prompt(prompt)})
	if err != nil {
		return err
	}
	for event, err := range handle.Events(ctx) {
		if err != nil {
			return err
		}
		if event.Type == flow.EventDelta {
			fmt.Print(event.Text)
		}
	}
	outcome, err := handle.Wait(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s; to continue, name the session %s\n", outcome.Status, handle.Session)
	return nil
}
