package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/runtimes/openaichat"
	"github.com/flowfleet/flowfleet/runtimes/replay"
)

// probeTimeout is short, because listing models is quick and someone is waiting.
const probeTimeout = 10 * time.Second

// Probe reports what would keep a provider from serving the given models, as far as that can be
// known without a model call. For a preset that is not configured, pass the zero Config.
func Probe(ctx context.Context, name string, c Config, getenv func(string) string, models []string) error {
	if err := Check(name, c); err != nil {
		return err
	}
	if c.API == APIReplay {
		_, err := replay.Open(c.File)
		return err
	}
	cfg, err := chatConfig(name, c, getenv)
	if err != nil {
		return err
	}
	cfg.Timeout = cmp.Or(min(cfg.Timeout, probeTimeout), probeTimeout)
	rt, err := openaichat.New(cfg)
	if err != nil {
		return err
	}
	defer rt.CloseIdleConnections()
	listed, err := rt.Models(ctx)
	if err != nil {
		return err
	}
	if len(listed) == 0 && !presets[name].listsAll {
		return nil
	}
	var missing []string
	for _, model := range models {
		if !slices.ContainsFunc(listed, func(id string) bool { return sameModel(id, model) }) {
			fix := cmp.Or(strings.ReplaceAll(cfg.Hints.Model, "{model}", model), "it lists "+sample(listed))
			missing = append(missing, fmt.Sprintf("model %q; %s", model, fix))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the server has no %s", strings.Join(missing, "; and no "))
	}
	return nil
}

// sameModel allows for what servers add to a name in their lists: Ollama its default tag, and
// Gemini a prefix.
func sameModel(listed, asked string) bool {
	return slices.ContainsFunc([]string{asked, asked + ":latest", "models/" + asked}, func(form string) bool {
		return strings.EqualFold(listed, form)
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
