package replica

import (
	"encoding/json"
	"testing"

	"flotilla/api/peerpb"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
)

// reinstall gives the range an earlier descriptor again, as an undrop or recovered metadata does.
func (b *bench) reinstall(catalog *schema.Catalog, table *schema.Table) {
	encoded, err := json.Marshal(table)
	b.must(err)
	version := uint64(b.state().tables.version)
	b.apply(command.New(command.InstallTables, &peerpb.InstallTables{FromVersion: version, ToVersion: version + 1, Tables: [][]byte{encoded}}))
	b.catalog = catalog
}

func TestUndropBringsBackTheItemsThatCameAfterTheDrop(t *testing.T) {
	b := newBench(t, 0, 1)
	b.define("CREATE TABLE t (k int PRIMARY KEY, v int)")
	before, table := b.catalog, b.catalog.Table("k", "t")
	b.write("INSERT INTO t (k, v) VALUES (1, 1)")
	late := &peerpb.OutboxItem{Time: int64(b.now), Mutation: partition.AppendMutation(nil, &b.bind("INSERT INTO t (k, v) VALUES (2, 1)")[0])}
	b.define("DROP TABLE t")
	b.deliver(late)
	r := b.replicas[0]
	b.must(r.Flush())
	b.must(r.restore())

	b.reinstall(before, table)
	if rows := b.scan(table); len(rows) != 2 || len(b.state().lateItems) > 0 {
		t.Errorf("the table came back with %v, and the range keeps %v", rows, b.state().lateItems)
	}
}

func TestWritesOutliveADropThatARecoveryUndid(t *testing.T) {
	for _, drop := range []string{"ALTER TABLE t DROP v", "DROP TABLE t"} {
		b := newBench(t, 0, 1)
		b.define("CREATE TABLE t (k int PRIMARY KEY, v int)")
		before, table, r := b.catalog, b.catalog.Table("k", "t"), b.replicas[0]
		b.write("INSERT INTO t (k, v) VALUES (1, 1)")
		b.must(r.Flush())
		if b.define(drop); b.catalog.Table("k", "t") == nil {
			b.apply(command.New(command.Tidy, &peerpb.Tidy{PurgedTables: []uint32{uint32(table.ID)}}))
		}

		b.reinstall(before, table)
		b.write("INSERT INTO t (k, v) VALUES (2, 2)")
		b.must(r.Compact(t.Context(), nil))
		values := map[string]string{}
		for _, row := range b.scan(table) {
			values[row["k"]] = row["v"]
		}
		if values["1"] != "" || values["2"] != "2" {
			t.Errorf("after %s was undone, the values are %v", drop, values)
		}
	}
}
