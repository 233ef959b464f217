package runtimes_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
)

func TestContentRoundTrips(t *testing.T) {
	for text, want := range map[string]runtimes.Content{
		`""`:  nil,
		`"a"`: runtimes.Text("a"),
		`[{"type":"text","text":"a"},{"type":"text","text":"b"}]`: append(runtimes.Text("a"), runtimes.Text("b")...),
	} {
		var got runtimes.Content
		if err := json.Unmarshal([]byte(text), &got); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: read %v, %v", text, got, err)
		}
		if data, err := json.Marshal(want); err != nil || string(data) != text {
			t.Errorf("%s: wrote %s, %v", text, data, err)
		}
	}
}

func TestContentRefusesOtherShapes(t *testing.T) {
	for _, text := range []string{`7`, `{"text":"a"}`, `["a"]`, `[{"type":"audio"}]`, `[null]`} {
		if err := json.Unmarshal([]byte(text), new(runtimes.Content)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestContentStringJoinsParts(t *testing.T) {
	if got := append(runtimes.Text("a"), runtimes.Text("b")...).String(); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}

func TestModelRef(t *testing.T) {
	const text = "ollama:qwen3:8b"
	ref, err := runtimes.ParseModelRef(text)
	if err != nil || ref != (runtimes.ModelRef{Provider: "ollama", Model: "qwen3:8b"}) || ref.String() != text {
		t.Errorf("read %#v, %v", ref, err)
	}
	for _, text := range []string{"", "qwen3", ":qwen3", "ollama:"} {
		if _, err := runtimes.ParseModelRef(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestCost(t *testing.T) {
	price := &runtimes.Price{Input: new(1.0), Output: new(4.0), CacheRead: new(0.0)}
	usage := runtimes.Usage{Input: 1e6, Output: 5e5, CacheRead: 1e6, Reasoning: 1e5}
	if usd, complete := price.Cost(usage); usd != 3 || !complete {
		t.Errorf("got %v, %t", usd, complete)
	}
	usage.CacheCreation = 1
	if usd, complete := price.Cost(usage); usd != 3 || complete {
		t.Errorf("with an unpriced token: got %v, %t", usd, complete)
	}
}

func TestUsageCountsReasoningOnce(t *testing.T) {
	u := runtimes.Usage{Input: 1, Output: 20, CacheRead: 300, CacheCreation: 4000, Reasoning: 5}
	if sum := u.Plus(u); sum.Prompt() != 8602 || sum.Total() != 8642 || sum.Reasoning != 10 {
		t.Errorf("got %+v", sum)
	}
}

func TestAsFailure(t *testing.T) {
	limited := &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true}
	if got := runtimes.AsFailure(fmt.Errorf("calling: %w", limited)); got != limited {
		t.Errorf("wrapped: got %+v", got)
	}
	broken := runtimes.Func(func(_ context.Context, _ *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		emit(runtimes.Delta{Text: "half"})
		return nil, errors.New("boom")
	})
	_, err := runtimes.Invoke(t.Context(), broken, &runtimes.Request{})
	if got := runtimes.AsFailure(err); *got != (runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "boom"}) {
		t.Errorf("untyped: got %+v", got)
	}
}
