package shelf

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// history is a catalog that changes as a node changes it: by deltas that go through JSON.
type history struct {
	*testing.T
	catalog *schema.Catalog
	now     time.Time
}

func newHistory(t *testing.T) *history {
	h := &history{t, ddl.First(), time.Unix(1_800_000_000, 0)}
	h.run("CREATE KEYSPACE ks WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 3}",
		"CREATE TABLE ks.precious (k int PRIMARY KEY)", "CREATE TABLE ks.scratch (k int PRIMARY KEY)")
	return h
}

func (h *history) must(err error) {
	if err != nil {
		h.Helper()
		h.Fatal(err)
	}
}

func (h *history) run(statements ...string) {
	for _, statement := range statements {
		tree, err := syntax.Parse(statement)
		h.must(err)
		result, err := ddl.Apply(h.catalog, tree, ddl.Env{Nodes: map[string]int{"east": 3}})
		h.must(err)
		h.commit(result.Catalog, nil)
	}
}

func (h *history) commit(next *schema.Catalog, err error) {
	h.must(err)
	h.now = h.now.Add(time.Second)
	next, err = Keep(h.catalog, next, h.now)
	h.must(err)
	encoded, err := json.Marshal(schema.Diff(h.catalog, next))
	h.must(err)
	delta := new(schema.Delta)
	h.must(json.Unmarshal(encoded, delta))
	h.catalog, err = h.catalog.Apply(delta)
	h.must(err)
}

func TestDroppedTableLeavesAfterADay(t *testing.T) {
	h := newHistory(t)
	id := h.catalog.Table("ks", "precious").ID
	h.run("DROP TABLE ks.precious")
	if early := Expired(h.catalog, h.now.Add(24*time.Hour)); len(early) > 0 {
		t.Fatalf("%v expired within the day", early)
	}
	h.commit(Discard(h.catalog, Expired(h.catalog, h.now.Add(24*time.Hour+time.Second))))
	if _, _, err := Recall(h.catalog, []schema.TableID{id}); err == nil || len(h.catalog.Shelf()) > 0 {
		t.Errorf("the table can still come back: %v", h.catalog.Shelf())
	}
}

func TestTruncatesCrowdOutOnlyTheirOwnKind(t *testing.T) {
	h := newHistory(t)
	precious, first := h.catalog.Table("ks", "precious").ID, h.catalog.Table("ks", "scratch").ID
	h.run("DROP TABLE ks.precious")
	h.run(slices.Repeat([]string{"TRUNCATE ks.scratch"}, maxDrops+10)...)
	if len(h.catalog.Shelf()) != maxDrops || h.catalog.Shelved(precious) == nil || h.catalog.Shelved(first) != nil {
		t.Errorf("of %d tables, the precious one is %v and the first truncated one %v",
			len(h.catalog.Shelf()), h.catalog.Shelved(precious), h.catalog.Shelved(first))
	}
}

func TestLargeKeyspaceIsOneDrop(t *testing.T) {
	h := newHistory(t)
	for i := range maxDrops {
		h.run(fmt.Sprintf("CREATE TABLE ks.t%d (k int PRIMARY KEY)", i))
	}
	h.run("DROP KEYSPACE ks", "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'}",
		"CREATE TABLE ks.t (k int PRIMARY KEY)", "DROP TABLE ks.t")
	if got := len(h.catalog.Shelf()); got != maxDrops+3 {
		t.Errorf("%d tables are kept, want %d", got, maxDrops+3)
	}
}

func TestRestoreIntoOtherDatacenters(t *testing.T) {
	source, err := Select(newHistory(t).catalog, nil, true)
	h := &history{t, ddl.First(), time.Now()}
	h.must(err)
	staged, ids, err := Stage(h.catalog, source, h.now)
	h.commit(staged, err)
	if len(h.catalog.Tables()) != len(ddl.First().Tables()) || len(h.catalog.WritableTables()) != len(h.catalog.Tables())+2 {
		t.Fatalf("staged tables must be hidden and writable: %v", h.catalog.WritableTables())
	}
	revival, err := Revive(h.catalog, source, ids, Env{Datacenters: []string{"west"}})
	h.must(err)
	h.commit(revival.Catalog, nil)
	want := "map[class:" + schema.SimpleStrategy + " replication_factor:3]"
	if got := fmt.Sprint(h.catalog.Keyspace("ks").Replication); got != want || len(revival.Notes) != 1 || len(h.catalog.Shelf()) > 0 {
		t.Errorf("the replication is %s, with the notes %q and the shelf %v", got, revival.Notes, h.catalog.Shelf())
	}
}
