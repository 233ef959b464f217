package memo

import (
	"strconv"
	"testing"
)

func TestTableRemembersWithinItsLimit(t *testing.T) {
	made := 0
	table := Table[string]{Limit: 10_000, Make: func(text []byte) (string, int) {
		made++
		return string(text), 1000
	}}
	for i := range 200 {
		if text := strconv.Itoa(i / 2); table.Get([]byte(text)) != text {
			t.Fatalf("the wrong value for %s", text)
		}
	}
	if made != 100 || len(table.entries) > 10 {
		t.Errorf("%d values were made and %d kept, want 100 and at most 10", made, len(table.entries))
	}
}
