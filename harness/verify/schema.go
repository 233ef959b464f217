package verify

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const maxComplaintBytes = 1 << 10

// Output returns the value in an answer, which may stand in a code fence, if it fits the schema.
func Output(schema jsontext.Value, answer string) (jsontext.Value, Verdict) {
	value := flow.UnfencedJSON(answer)
	if err := runtimes.ValidateJSON(schema, value); err != nil {
		complaint := strings.Join(strings.Fields(flow.Clip(err.Error(), maxComplaintBytes)), " ")
		return nil, Verdict{Veto, "the answer does not fit the output schema: " + complaint}
	}
	return value, Verdict{}
}
