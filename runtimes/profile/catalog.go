package profile

import (
	"regexp"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/flowfleet/flowfleet/runtimes"
)

type catalogKey struct {
	provider catwalk.InferenceProvider
	model    string
}

// catalog is parsed when a hosted model is first looked up, so that others never wait for it.
var catalog = sync.OnceValue(func() map[catalogKey]runtimes.ModelFacts {
	index := map[catalogKey]runtimes.ModelFacts{}
	for _, provider := range embedded.GetAll() {
		for i := range provider.Models {
			m := &provider.Models[i]
			facts := runtimes.ModelFacts{
				ContextWindow: int(m.ContextWindow), SafeOutputTokens: int(m.DefaultMaxTokens),
				Price: priceOf(m), Vision: m.SupportsImages,
			}
			index[catalogKey{provider.ID, m.ID}] = facts
			if alias := (catalogKey{provider.ID, undated(m.ID)}); index[alias] == (runtimes.ModelFacts{}) {
				index[alias] = facts
			}
		}
	}
	return index
})

func catalogFacts(provider catwalk.InferenceProvider, model string) runtimes.ModelFacts {
	if facts, ok := catalog()[catalogKey{provider, model}]; ok {
		return facts
	}
	return catalog()[catalogKey{provider, undated(model)}]
}

var dateSuffix = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// undated returns the alias that a snapshot of a model goes by.
func undated(model string) string { return dateSuffix.ReplaceAllLiteralString(model, "") }

// priceOf tells the catalog's two cache rates apart by their size, since its entries disagree on
// which field is which: reading costs less than plain input, and writing more. Zero is unknown.
func priceOf(m *catwalk.Model) *runtimes.Price {
	if strings.HasSuffix(m.ID, ":free") {
		return &runtimes.Price{Input: new(0.0), Output: new(0.0), CacheRead: new(0.0), CacheCreation: new(0.0)}
	}
	if m.CostPer1MIn <= 0 || m.CostPer1MOut <= 0 {
		return nil
	}
	price := &runtimes.Price{Input: new(m.CostPer1MIn), Output: new(m.CostPer1MOut)}
	for _, rate := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if rate > 0 && rate < m.CostPer1MIn {
			price.CacheRead = new(rate)
		}
	}
	if m.CostPer1MInCached > m.CostPer1MIn {
		price.CacheCreation = new(m.CostPer1MInCached)
	}
	return price
}
