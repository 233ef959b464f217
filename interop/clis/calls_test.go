package clis_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// renamed asks for the program's model, whichever the suite names.
type renamed struct {
	runtimes.Runtime
	model string
}

func (r renamed) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	clone := *req
	clone.Model = r.model
	return r.Runtime.Stream(ctx, &clone, emit)
}

// structured returns the way in which a model gives the program a value.
func (p program) structured(script runtimetest.Script) act {
	switch value := script.Text + script.Call.Args; {
	case p.api == aiSDK.api || !script.Structured && script.Call.Name == "":
	case p.api == claudeCode.api:
		script.Call = runtimes.ToolCall{Name: "StructuredOutput", Args: value}
	default:
		script.Text, script.Call = value, runtimes.ToolCall{}
	}
	return act{Script: script}
}

// The suite covers text, structured output, 401, 429, 503, an overflow and a broken stream. None
// of them may cost a second request.
func TestSuite(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		runtimetest.Run(t, func(t *testing.T, script runtimetest.Script) (runtimes.Runtime, func() string) {
			rt, provider := p.start(t, p.structured(script))
			t.Cleanup(func() {
				// OpenCode repeats a broken stream at once, and may do so before it is stopped.
				if n := len(provider.requests()); n > 1 && (p.api != openCode.api || script.Fault != runtimetest.CutShort) {
					t.Errorf("the provider got %d requests", n)
				}
			})
			return renamed{rt, p.model}, provider.received
		})
	})
}

func TestResult(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, act{Script: runtimetest.Script{Text: "Hello.", Usage: runtimes.Usage{Input: 9, Output: 70}}})
		req := p.ask("Hi.")
		req.MaxOutputTokens, req.ThinkLevel = 64, "high"
		result, err := runtimes.Invoke(t.Context(), rt, req)
		if err != nil {
			t.Fatal(err)
		}
		wantOneRequest(t, provider)

		model, source := p.model, runtimes.ModelConfigured
		if p.api == claudeCode.api || p.api == aiSDK.api {
			model, source = servedModel, runtimes.ModelReported
		}
		if result.Model != model || result.ModelSource != source || (result.CostUSD != nil) != (p.api == claudeCode.api) {
			t.Errorf("got %+v, want the %s model %s, and a cost only from Claude Code", result, source, model)
		}
		warnings := strings.Join(result.Warnings, "\n")
		if !strings.Contains(warnings, "requested 64, observed 70") {
			t.Errorf("no word of the overrun in %q", warnings)
		}
		for setting, sent := range map[string]string{"max_output_tokens": `"max_tokens":64`, "think_level": `effort":"high"`} {
			if !strings.Contains(provider.received(), sent) && !strings.Contains(warnings, setting) {
				t.Errorf("%s was neither sent nor warned of: %s", setting, provider.received())
			}
		}
	})
}

func TestReplyAtTheLimit(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, act{Script: runtimetest.Script{Text: "Once upon"}, AtLimit: true})
		result, err := runtimes.Invoke(t.Context(), rt, p.ask("Tell a story."))
		if err != nil || result.Stop != runtimes.StopLength || result.Message.Content.String() != "Once upon" {
			t.Errorf("got %+v, %v, want the text so far", result, err)
		}
		if p.api != claudeCode.api { // It may have asked for the rest before it was stopped.
			wantOneRequest(t, provider)
		}
	})
}

func TestProseForASchema(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, say("I would rather not. "+providerWords))
		req := p.ask("Count.")
		req.OutputSchema = jsontext.Value(`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{},"additionalProperties":false}`)
		_, err := runtimes.Invoke(t.Context(), rt, req)
		if f := runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, true, "fits the schema"); strings.Contains(f.Message, providerWords) {
			t.Errorf("%q quotes the model", f.Message)
		}
		wantOneRequest(t, provider)
	})
}

func TestUnknownModel(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, act{Status: 404})
		_, err := runtimes.Invoke(t.Context(), rt, p.ask("Hi."))
		if f := runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, "model"); f.Cause != runtimes.CauseNoSuchModel || strings.Contains(f.Message, providerWords) {
			t.Errorf("got %+v, want no such model, in our own words", f)
		}
		// Claude Code asks once more without streaming. Left alone, it would go on to other models.
		models := map[string]bool{}
		for _, body := range provider.requests() {
			models[rig.Decode[struct {
				Model string `json:"model"`
			}](t, body).Model] = true
		}
		if len(models) != 1 {
			t.Errorf("it asked for the models %v", models)
		}
	})
}

func TestNothingListening(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		_, err := runtimes.Invoke(t.Context(), p.runtime(t, p.config(t, "http://"+rig.FreeAddr(t))), p.ask("Hi."))
		_ = runtimetest.WantFailure(t, err, runtimes.ProviderUnavailable, true, "no whole answer")
	})
}

func TestABrokenStreamMayBeTriedAgain(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, _ := p.start(t, act{Script: runtimetest.Script{Text: "Half", Fault: runtimetest.CutShort}})
		_, err := runtimes.Invoke(t.Context(), rt, p.ask("Hi."))
		_ = runtimetest.WantFailure(t, err, runtimes.ProviderUnavailable, true, "no whole answer")
	})
}

func TestCancelHangsUp(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, act{Script: runtimetest.Script{Fault: runtimetest.Hang}})
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			select {
			case <-provider.asked:
			case <-ctx.Done():
			}
			cancel()
		}()
		_, err := runtimes.Invoke(ctx, rt, p.ask("Hi."))
		_ = runtimetest.WantFailure(t, err, runtimes.Aborted, false, "")
		select {
		case <-provider.hungUp:
		case <-time.After(rig.Patience):
			t.Error("the request outlived its call")
		}
		wantOneRequest(t, provider)
	})
}

func TestCallsShareAHomeAndLeaveNoPromptInIt(t *testing.T) {
	each(t, clis, func(t *testing.T, p program) {
		const prompt = "a-private-question"
		cfg := p.config(t, startProvider(t, say("Hello.")).url)
		rt := p.runtime(t, cfg)
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() {
				if _, err := runtimes.Invoke(t.Context(), rt, p.ask(prompt)); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		grep := rig.Command{Path: "/bin/grep", Args: []string{"-rl", prompt, cfg.Env["HOME"]}}.Run(t)
		if grep.Stdout != "" {
			t.Errorf("the prompt is kept in %s", grep.Stdout)
		}
	})
}

func TestProbe(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		rt, provider := p.start(t, say("unused"))
		if err := rt.Probe(t.Context()); err != nil || len(provider.requests()) > 0 {
			t.Errorf("got %v after %d requests, want no error and none", err, len(provider.requests()))
		}
		if p.api == claudeCode.api || p.api == codexCLI.api {
			cfg := p.config(t, provider.url)
			for name := range p.env("") {
				delete(cfg.Env, name)
			}
			_ = runtimetest.WantFailure(t, p.runtime(t, cfg).Probe(t.Context()), runtimes.AuthenticationFailed, false, "not logged in")
		}
	})
}

func TestAISDKCarriesAWholeConversation(t *testing.T) {
	t.Parallel()
	rt, provider := aiSDK.start(t, say("A cat."))
	req := aiSDK.ask("")
	req.Sampling = runtimes.Sampling{Temperature: new(0.5), Stop: []string{"END"}, Seed: new(int64(7))}
	req.Messages = []runtimes.Message{
		{Role: runtimes.RoleUser, Content: append(runtimes.Text("What is this?"), runtimes.Image("image/png", []byte("png")))},
		{Role: runtimes.RoleAssistant, ToolCalls: []runtimes.ToolCall{{ID: "c9", Name: "look", Args: `{"zoom":2}`, Opaque: "another's"}}},
		{Role: runtimes.RoleTool, ToolCallID: "c9", Content: runtimes.Text("whiskers")},
	}
	if _, err := runtimes.Invoke(t.Context(), rt, req); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"temperature":0.5`, `"stop":["END"]`, `"seed":7`, "data:image/png;base64,cG5n", `{\"zoom\":2}`, `"tool_call_id":"c9"`, "whiskers",
	} {
		if !strings.Contains(provider.received(), want) {
			t.Errorf("no %s in %s", want, provider.received())
		}
	}
}
