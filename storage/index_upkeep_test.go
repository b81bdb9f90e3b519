package storage

import "testing"

func TestDroppedTableWithAnIndexCannotKeepARangeCrowded(t *testing.T) {
	f := openIndexed(t)
	for range crowdedRuns + 1 {
		f.fillValues(1, "new", 0)
		f.must(f.Flush())
	}
	if !f.Backlogged() {
		t.Fatalf("%d runs do not hold back writes", len(f.runs(indexedQueue)))
	}
	f.tables = nil
	if f.settle(); f.Backlogged() {
		t.Errorf("%d runs of a dropped table hold back writes", len(f.runs(indexedQueue)))
	}
}
