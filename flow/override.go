package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// override applies a request's choices to the agent, within what the agent allows.
func (a *AgentDef) override(req *Request) error {
	if err := a.lowerLimits(req); err != nil {
		return err
	}
	if req.HasSchema() {
		a.OutputSchema = req.OutputSchema
	}
	a.ToolChoice = cmp.Or(req.ToolChoice, a.ToolChoice)
	a.ThinkLevel = cmp.Or(req.ThinkLevel, a.ThinkLevel)
	a.Sampling.Temperature = cmp.Or(req.Temperature, a.Sampling.Temperature)
	a.Sampling.TopP = cmp.Or(req.TopP, a.Sampling.TopP)
	a.Sampling.Seed = cmp.Or(req.Seed, a.Sampling.Seed)
	if len(req.Stop) > 0 {
		a.Sampling.Stop = req.Stop
	}
	return nil
}

func (a *AgentDef) lowerLimits(req *Request) error {
	limits, budget := a.LimitsInForce(), cmp.Or(req.Budget, &BudgetRequest{})
	err := cmp.Or(
		lower("max_iterations", &a.MaxIterations, req.MaxIterations),
		lower("max_output_tokens", &a.MaxOutputTokens, req.MaxOutputTokens),
		lower("timeout", &limits.Timeout, (*time.Duration)(req.Timeout)),
		lower("budget.tokens", &a.Budget.Tokens, budget.Tokens),
		lower("budget.usd", &a.Budget.USD, budget.USD),
	)
	if req.Timeout != nil {
		a.Limits = new(Limits{Timeout: limits.Timeout}.Or(*cmp.Or(a.Limits, &Limits{})))
	}
	return err
}

// lower replaces a limit, where zero is none, with a smaller one.
func lower[T int | float64 | time.Duration](name string, limit, asked *T) error {
	if asked == nil {
		return nil
	}
	if *limit > 0 && *asked > *limit {
		return Errorf(CodeInvalidRequest, "%s %v is above the agent's limit of %v", name, *asked, *limit)
	}
	*limit = *asked
	return nil
}

// Instructions returns the run's system prompt.
func (r *Run) Instructions() string {
	req := &r.Request
	parts := []string{r.Agent.Prompt, req.System, req.InteractionManifest.describe(), req.Envelope.describe()}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
