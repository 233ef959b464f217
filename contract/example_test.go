package contract_test

import (
	"fmt"
	"log"

	"github.com/flowfleet/flowfleet/contract"
)

func Example() {
	small := contract.Model{Provider: "openai", ID: "small"}
	c, err := contract.Snapshot(contract.Policy{
		AllowedModels:      []contract.Model{small},
		AllowedProviders:   []string{"openai"},
		AllowedAuthOrigins: []string{"openai"},
		MaxOutputTokens:    1024,
	})
	if err != nil {
		log.Fatal(err)
	}
	route := contract.Route{Model: small, Provider: "openai", MaxOutputTokens: 1024}
	fmt.Println(c.Assert(route))

	sent, err := contract.ReadPayload(contract.ChatCompletions, []byte(`{"model":"small","max_tokens":1024,"reasoning_effort":"high"}`), route)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Assert(sent))
	// Output:
	// <nil>
	// the request's "reasoning_effort" asks for thinking, which the contract forbids
}
