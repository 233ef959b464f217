package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/conformance"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// probeTimeout is short, because listing models is quick and someone is waiting.
const probeTimeout = 10 * time.Second

// Probe reports what would keep a provider from serving the given models, as far as that can be
// known without a model call. For a preset that is not configured, pass the zero Config.
func Probe(ctx context.Context, name string, c Config, getenv func(string) string, models []string) error {
	if err := Check(name, c); err != nil {
		return err
	}
	e := resolve(name, c)
	if slices.Contains(httpAPIs, e.API) {
		e.Timeout = cmp.Or(min(e.Timeout, probeTimeout), probeTimeout)
		return e.probeServer(ctx, getenv, models)
	}
	provider, err := e.provider(getenv)
	if err != nil {
		return err
	}
	if p, ok := provider.Runtime.(program); ok {
		return p.Probe(ctx)
	}
	return nil
}

// Conform makes one small call to a model, which costs what it costs, and checks the provider's
// conduct. If the call fails, the error is that failure, which names the cause and the fix.
func Conform(ctx context.Context, provider runtimes.Provider, model string) error {
	var failure error
	watched := watcher{provider.Runtime, &failure}
	report := conformance.Check(ctx, watched, model)
	return cmp.Or(failure, report.Err())
}

// A watcher keeps the failure that a report leaves out.
type watcher struct {
	runtimes.Runtime
	failure *error
}

func (w watcher) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (result *runtimes.Result, _ error) {
	result, *w.failure = w.Runtime.Stream(ctx, req, emit)
	return result, *w.failure
}

// Capabilities leaves out batching, which a watcher does not pass on.
func (w watcher) Capabilities() runtimes.Capabilities {
	can := w.Runtime.Capabilities()
	can.MaxBatchSize = 0
	return can
}

func (e entry) probeServer(ctx context.Context, getenv func(string) string, models []string) error {
	client, err := e.server(getenv)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	listed, err := client.Models(ctx)
	if err == nil && e.preset.keyCheck != "" {
		err = httpapi.Get(ctx, client, e.preset.keyCheck, new(jsontext.Value))
	}
	if err != nil || e.preset.listing == listsOthers || len(listed) == 0 && e.preset.listing != listsAll {
		return err
	}
	var missing []string
	for _, model := range models {
		if !slices.ContainsFunc(listed, func(id string) bool { return e.preset.sameModel(id, model) }) {
			fix := cmp.Or(strings.ReplaceAll(e.preset.hints.Model, "{model}", model), "it lists "+sample(listed))
			missing = append(missing, fmt.Sprintf("model %q; %s", model, fix))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the server has no %s", strings.Join(missing, "; and no "))
	}
	return nil
}

// sameModel allows for what servers add to a name in their lists: Ollama its default tag, Gemini a
// prefix, and Anthropic a date.
func (p preset) sameModel(listed, asked string) bool {
	if base, _, found := strings.Cut(asked, ":"); found && p.listing == listsNoVariants && base == listed {
		return true
	}
	return slices.ContainsFunc([]string{asked, asked + ":latest", "models/" + asked}, func(form string) bool {
		return strings.EqualFold(listed, form) || undated(listed) == form
	})
}

func sample(names []string) string {
	const most = 5
	text := fmt.Sprintf("%.80q", names[:min(len(names), most)])
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}
