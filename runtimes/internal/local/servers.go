package local

import (
	"context"
	"net/url"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A Server is a kind of local server.
type Server struct {
	// ask returns no facts if the model is not loaded.
	ask func(ctx context.Context, c *httpapi.Client, model string) (runtimes.ModelFacts, error)
	// cuts means that it shortens a prompt to fit, and does not say so.
	cuts bool
}

// The kinds of server. Each reports the window that it runs a model with, which is often far smaller
// than the one that the model was trained for.
var (
	Ollama   = &Server{ask: askOllama, cuts: true}
	LlamaCpp = &Server{ask: askLlamaCpp}
	VLLM     = &Server{ask: askVLLM}
	LMStudio = &Server{ask: askLMStudio}
)

func askOllama(ctx context.Context, c *httpapi.Client, model string) (facts runtimes.ModelFacts, err error) {
	var running struct {
		Models httpapi.List[struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		}] `json:"models"`
	}
	err = httpapi.Get(ctx, c, "../api/ps", &running)
	for _, m := range running.Models {
		if strings.EqualFold(m.Name, model) || strings.EqualFold(m.Name, model+":latest") {
			facts.ContextWindow = m.Window
		}
	}
	return facts, err
}

func askLlamaCpp(ctx context.Context, c *httpapi.Client, model string) (runtimes.ModelFacts, error) {
	var props struct {
		Slot struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	err := httpapi.Get(ctx, c, "../props?model="+url.QueryEscape(model), &props)
	return runtimes.ModelFacts{ContextWindow: props.Slot.Window}, err
}

func askVLLM(ctx context.Context, c *httpapi.Client, model string) (runtimes.ModelFacts, error) {
	return askList(ctx, c, "models", model)
}

func askLMStudio(ctx context.Context, c *httpapi.Client, model string) (runtimes.ModelFacts, error) {
	return askList(ctx, c, "../api/v0/models", model)
}

func askList(ctx context.Context, c *httpapi.Client, path, model string) (facts runtimes.ModelFacts, err error) {
	var list struct {
		Data httpapi.List[struct {
			ID       string `json:"id"`
			VLLM     int    `json:"max_model_len"`
			LMStudio int    `json:"loaded_context_length"`
		}] `json:"data"`
	}
	err = httpapi.Get(ctx, c, path, &list)
	for _, m := range list.Data {
		if m.ID == model {
			facts.ContextWindow = max(m.VLLM, m.LMStudio)
		}
	}
	return facts, err
}
