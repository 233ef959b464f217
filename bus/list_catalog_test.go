package bus

import (
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

// ShelfWidth lets a test put runs on either side of a shelf's end.
const ShelfWidth = shelfWidth

func TestAFullCatalogDropsItsOldestShelves(t *testing.T) {
	var catalog Catalog
	third := make([]card, maxCards/3)
	for _, start := range []uint64{2, 2, 2, 0, 1} {
		catalog.keep(shelfKey{start: start}, shelf{cards: third})
	}
	check.Equal(t, "weight", catalog.weight, 2*(len(third)+shelfWeight))
	check.Equal(t, "the oldest shelf's cards", len(catalog.kept(shelfKey{}).cards), 0)
}
