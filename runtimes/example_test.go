package runtimes_test

import (
	"context"
	"fmt"
	"log"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A chosen tool gets a structured value from any runtime, a CLI included.
func ExampleInvoke() {
	rt := fake.New(fake.Call("submit", `{"value":42}`))
	result, err := runtimes.Invoke(context.Background(), rt, &runtimes.Request{
		Model:      "m1",
		Messages:   []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text("What is six times seven?")}},
		Tools:      []runtimes.Tool{{Name: "submit", InputSchema: jsontext.Value(`{"type":"object"}`)}},
		ToolChoice: runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "submit"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Message.ToolCalls[0].Args, result.ModelSource)
	// Output: {"value":42} configured
}

func ExampleToolChoice() {
	for _, text := range []string{`"required"`, `{"type":"function","function":{"name":"f"}}`, `{"type":"tool","name":"g"}`, `"tool"`} {
		var choice runtimes.ToolChoice
		if json.Unmarshal([]byte(text), &choice) != nil {
			fmt.Println("refused")
			continue
		}
		written, err := json.Marshal(choice)
		fmt.Println(string(written), err)
	}
	// Output:
	// "required" <nil>
	// {"name":"f"} <nil>
	// {"name":"g"} <nil>
	// refused
}
