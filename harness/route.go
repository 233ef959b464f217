package harness

import (
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// DefaultMaxTries rides out some ten seconds of a provider's trouble.
	DefaultMaxTries = 5
	// triesBeforeFallback is for a model that has another behind it.
	triesBeforeFallback = 2

	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxRetryAfter is the longest wait that a provider can ask for. Past it the model is given up,
	// rather than hold a slot.
	maxRetryAfter = 2 * time.Minute
)

// A route is a model that could write the next reply.
type route struct {
	model   runtimes.ModelRef
	purpose flow.Purpose
	sees    bool
}

// routes returns the models to try, in order. If the user has shown an image, they all can see,
// for that is never dropped.
func (r *Run) routes() ([]route, error) {
	agent := &r.state.Run.Agent
	mustSee := slices.ContainsFunc(r.state.Messages(), func(m runtimes.Message) bool {
		return m.Role == runtimes.RoleUser && m.Content.Images() > 0
	})
	routeTo := func(model runtimes.ModelRef, purpose flow.Purpose) (_ route, served bool) {
		facts, served := r.deps.Gate.Facts(model)
		return route{model, purpose, facts.Vision || agent.VisionModel != nil && model == *agent.VisionModel}, served
	}

	first, _ := routeTo(agent.Model, flow.PurposeMain)
	if mustSee && !first.sees {
		if agent.VisionModel == nil {
			return nil, flow.Errorf(flow.CodeNoVisionModel,
				"the conversation has an image, and %s is not known to see; give that model `vision: true`, or the agent a vision_model", agent.Model)
		}
		first, _ = routeTo(*agent.VisionModel, flow.PurposeVision)
	}
	routes := []route{first}
	for _, model := range agent.Fallbacks {
		fallback, served := routeTo(model, flow.PurposeFallback)
		if !served && len(r.state.Ledger()) == 0 {
			r.deps.Log.Warn("this worker lacks the provider of a fallback", "model", model.String())
		}
		if listed := slices.ContainsFunc(routes, func(r route) bool { return r.model == model }); served && !listed && (fallback.sees || !mustSee) {
			routes = append(routes, fallback)
		}
	}
	return routes, nil
}

// nextTry picks the route to try after the setbacks so far, and how long to wait first. If there is
// none, its error is why. It goes only by the journal, so a takeover gives no model extra tries.
//
// A denial of the first route is final. A fallback that is denied is passed over, and so the last
// route that is allowed gets all the tries.
func nextTry(routes []route, setbacks []journal.Setback, maxTries int) (next route, wait time.Duration, err error) {
	var latest standing
	for i, candidate := range routes {
		s := standingOf(candidate, setbacks)
		switch {
		case s.tries == 0:
			return candidate, 0, nil
		case i > 0 && s.last.Error.Code == flow.CodeContractViolation:
			continue
		case s.mayRetry(min(maxTries, triesBeforeFallback)):
			return s.retry()
		}
		if latest = s; !s.last.Elsewhere {
			break
		}
	}
	if latest.mayRetry(maxTries) {
		return latest.retry()
	}
	return route{}, 0, new(latest.last.Error)
}

// A standing is how a route has fared since the last reply.
type standing struct {
	route route
	tries int
	last  journal.Fault
}

func standingOf(r route, setbacks []journal.Setback) standing {
	s := standing{route: r}
	for _, setback := range setbacks {
		if setback.Model == r.model {
			s.tries, s.last = s.tries+1, setback.Fault
		}
	}
	return s
}

func (s standing) mayRetry(maxTries int) bool {
	return s.last.Again && s.tries < maxTries && s.last.RetryAfter <= maxRetryAfter
}

func (s standing) retry() (route, time.Duration, error) {
	s.route.purpose = flow.PurposeRetry
	return s.route, max(min(firstBackoff<<min(s.tries-1, 16), maxBackoff), s.last.RetryAfter), nil
}
