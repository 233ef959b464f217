package harness

import (
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A route is a model that could write the next reply.
type route struct {
	model   runtimes.ModelRef
	purpose flow.Purpose
	facts   runtimes.ModelFacts
	sees    bool
}

func (r *Run) routeTo(model runtimes.ModelRef, purpose flow.Purpose) (_ route, served bool) {
	facts, served := r.deps.Gate.Facts(model)
	return route{model, purpose, facts, facts.Vision || r.agent.VisionModel != nil && model == *r.agent.VisionModel}, served
}

// routes returns the models to try, in order. If the user has shown an image, they all can see,
// for that is never dropped.
func (r *Run) routes() ([]route, error) {
	agent, fallbacks := r.agent, r.agent.Fallbacks
	mustSee := slices.ContainsFunc(r.state.Messages(), func(m runtimes.Message) bool {
		return m.Role == runtimes.RoleUser && m.Content.Images() > 0
	})
	first, _ := r.routeTo(agent.Model, flow.PurposeMain)
	if model := r.state.Run.Flow.PreferredModel; model != nil {
		if preferred, served := r.routeTo(*model, flow.PurposeMain); served && (preferred.sees || !mustSee) {
			first, fallbacks = preferred, slices.Insert(slices.Clip(fallbacks), 0, agent.Model)
		}
	}
	if mustSee && !first.sees {
		if agent.VisionModel == nil {
			return nil, flow.Errorf(flow.CodeNoVisionModel,
				"the conversation has an image, and %s is not known to see; give that model `vision: true`, or the agent a vision_model", agent.Model)
		}
		first, _ = r.routeTo(*agent.VisionModel, flow.PurposeVision)
	}
	routes := []route{first}
	for _, model := range fallbacks {
		fallback, served := r.routeTo(model, flow.PurposeFallback)
		if !served && len(r.state.Ledger()) == 0 {
			r.deps.Log.Warn("this worker lacks the provider of a fallback", "model", model.String())
		}
		if served && !listed(routes, model) && (fallback.sees || !mustSee) {
			routes = append(routes, fallback)
		}
	}
	return routes, nil
}

func listed(routes []route, model runtimes.ModelRef) bool {
	return slices.ContainsFunc(routes, func(r route) bool { return r.model == model })
}
