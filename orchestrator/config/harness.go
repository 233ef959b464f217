package config

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

func (v value) outputSchema() (jsontext.Value, error) {
	if v.kind != mapKind {
		return nil, v.errorf("must be a JSON Schema, such as {type: object, properties: {answer: {type: string}}}")
	}
	schema, err := v.asJSON()
	if err != nil {
		return nil, err
	}
	_, err = runtimes.CompileSchema(schema)
	return schema, v.wrap(err)
}

func (v value) repeats() (int, error) {
	n, err := v.limit()
	if err == nil && n < 2 {
		err = v.errorf("must be at least 2, or every call would count as a loop")
	}
	return n, err
}

// compaction reads off, on, or the settings.
func (c *Config) compaction(v value) (compaction flow.Compaction, err error) {
	if v.kind != mapKind {
		compaction.Off, err = oneOf(map[string]bool{"off": true, "false": true, "on": false, "true": false})(v)
		return compaction, err
	}
	err = v.decode(keys{
		"threshold": into(&compaction.Threshold, aboveZero(1)),
		"model":     into(&compaction.Model, optional(c.modelRef)),
	})
	return compaction, err
}

func (v value) runBudget() (budget flow.Budget, err error) {
	err = v.decode(budgetKeys(&budget))
	return budget, err
}

func budgetKeys(budget *flow.Budget) keys {
	return keys{"usd": into(&budget.USD, aboveZero(math.MaxInt32)), "tokens": func(v value) error {
		n, err := v.integer()
		if budget.Tokens = int(n); err == nil && n < 1 {
			return v.errorf("must be above zero")
		}
		return err
	}}
}

// aboveZero is upTo for a setting in which zero could be taken for none.
func aboveZero(most float64) func(value) (float64, error) {
	return func(v value) (float64, error) {
		x, err := upTo(most)(v)
		if err == nil && x == 0 {
			err = v.errorf("must be above zero")
		}
		return x, err
	}
}
