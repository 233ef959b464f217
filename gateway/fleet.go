package gateway

import (
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/openai"
)

func listModels(c *call) error {
	dir, err := c.fleet.Agents(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(openai.Models(dir), nil)
}

func getModel(c *call) error {
	dir, err := c.fleet.Agents(c.ctx)
	if err != nil {
		return err
	}
	for _, model := range openai.Models(dir).Data {
		if model.ID == c.r.PathValue("id") {
			return c.reply(model, nil)
		}
	}
	return openai.UnknownModel(c.r.PathValue("id"))
}

func agents(c *call) error { return c.reply(c.fleet.Agents(c.ctx)) }

func outcomes(c *call) error {
	var query flow.OutcomesQuery
	if err := c.query(&query); err != nil {
		return err
	}
	return c.reply(c.fleet.Outcomes(c.ctx, query.After))
}

func usage(c *call) error {
	var query flow.UsageQuery
	if err := c.query(&query); err != nil {
		return err
	}
	return c.reply(c.fleet.Usage(c.ctx, query))
}

func workers(c *call) error { return c.reply(c.fleet.Capacity(c.ctx)) }
