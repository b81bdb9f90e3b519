package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"flotilla/cql/cqlerr"
	"flotilla/cql/ddl"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

func writeCatalog(t testing.TB) *schema.Catalog {
	catalog := schema.Empty()
	for _, text := range []string{
		"CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TYPE point (x int, y int)",
		`CREATE TABLE t (k int, c int, s int STATIC, v text, l list<int>, m map<int, int>, e set<int>, u point,
		 PRIMARY KEY (k, c)) WITH default_time_to_live = 60`,
		"CREATE TABLE n (k int PRIMARY KEY, hits counter)",
	} {
		tree, err := syntax.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		result, err := ddl.Apply(catalog, tree, ddl.Env{Keyspace: "ks", Nodes: map[string]int{"dc": 1}})
		if err != nil {
			t.Fatal(err)
		}
		catalog = result.Catalog
	}
	return catalog
}

func tryWrite(catalog *schema.Catalog, text string) (*Write, error) {
	find := func(name syntax.Name) (*schema.Table, error) {
		if table := catalog.Table("ks", name.Name); table != nil {
			return table, nil
		}
		return nil, cqlerr.Invalidf("no such table")
	}
	tree, err := syntax.Parse(text)
	switch tree := tree.(type) {
	case *syntax.Batch:
		return NewBatch(catalog, find, tree)
	case syntax.Modifier:
		return NewWrite(catalog, find, tree)
	}
	return nil, cmp.Or(err, cqlerr.Invalidf("no write"))
}

func planWrite(t testing.TB, catalog *schema.Catalog, text string) *Write {
	t.Helper()
	w, err := tryWrite(catalog, text)
	if err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return w
}

const clientTime partition.Micros = 77

func bindWrite(w *Write, b *BoundWrite, values ...[]byte) error {
	return w.Bind(b, partition.Quorum, clientTime, func(int) [][]byte { return values })
}

func mustBindWrite(t *testing.T, catalog *schema.Catalog, text string, values ...[]byte) *BoundWrite {
	t.Helper()
	var b BoundWrite
	if err := bindWrite(planWrite(t, catalog, text), &b, values...); err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return &b
}

var intOne, intTwo = types.EncodeInt(1), types.EncodeInt(2)

func TestWriteNamesItsVariables(t *testing.T) {
	catalog := writeCatalog(t)
	for text, want := range map[string]string{
		"INSERT INTO t (c, k, v) VALUES (?, ?, :x) USING TTL ? AND TIMESTAMP ?":                                 "[c k x [ttl] [timestamp]] [1]",
		"INSERT INTO t JSON ? USING TTL ?":                                                                      "[[json] [ttl]] []",
		"UPDATE t SET l[?] = ?, m[?] = ?, u.x = ? WHERE k IN (1, ?) AND c = 1":                                  "[idx(l) value(l) key(m) value(m) u.x k] [5]",
		"DELETE e[?] FROM t WHERE k = ? AND c = 1 IF v IN ? AND m CONTAINS KEY ?":                               "[value(e) k in(v) key(m)] [1]",
		"BEGIN BATCH USING TIMESTAMP ? DELETE FROM t WHERE k = ? APPLY BATCH":                                   "[[timestamp] k] [1]",
		"BEGIN BATCH DELETE FROM t WHERE k = ? DELETE FROM t WHERE k = ? DELETE FROM t WHERE k = 1 APPLY BATCH": "[k k] [1]",
		"BEGIN UNLOGGED BATCH UPDATE n SET hits = hits + ? WHERE k = 1 APPLY BATCH":                             "[hits] []",
	} {
		w := planWrite(t, catalog, text)
		var names []string
		for _, variable := range w.Variables {
			names = append(names, variable.Name)
		}
		if got := fmt.Sprint(names, w.KeyVariables); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAMarkerThatNothingReceivesIsRefused(t *testing.T) {
	catalog := writeCatalog(t)
	for _, text := range []string{
		"UPDATE t USING TTL ? AND TTL 1 SET v = ? WHERE k = 1 AND c = 1",
		"INSERT INTO t (k, c) VALUES (1, 1) USING TIMESTAMP ? AND TIMESTAMP 1",
		"BEGIN BATCH USING TIMESTAMP ? AND TIMESTAMP ? APPLY BATCH",
	} {
		_, err := tryWrite(catalog, text)
		wantInvalid(t, text, err, "marker number 1 has no effect")
	}
}

func TestUnsetValuesChangeNothing(t *testing.T) {
	catalog := writeCatalog(t)
	for _, change := range []string{"v = ?", "l = ?", "l = l + ?", "m[1] = ?", "e = e - ?", "u = ?", "u.x = ?"} {
		if b := mustBindWrite(t, catalog, "UPDATE t SET "+change+" WHERE k = 1 AND c = 1", expr.Unset); len(b.Mutations) > 0 {
			t.Errorf("%s: got %+v", change, b.Mutations)
		}
	}
	// As in Cassandra, the index must exist all the same.
	indexed := mustBindWrite(t, catalog, "UPDATE t SET l[0] = ? WHERE k = 1 AND c = 1", expr.Unset)
	if edits := indexed.Mutations[0].Changes[0].Edits; len(edits) != 1 || edits[0].Op != partition.CheckIndex {
		t.Errorf("l[0] = ?: got %+v", edits)
	}
	const insert = "INSERT INTO t (k, c, v) VALUES (1, 1, ?) USING TTL ? AND TIMESTAMP ?"
	got := mustBindWrite(t, catalog, insert, expr.Unset, expr.Unset, expr.Unset).Mutations[0].Changes[0]
	if got.Kind != partition.Insert || len(got.Edits) > 0 || got.TTLSeconds != 60 || got.Timestamp != clientTime {
		t.Errorf("got %+v, want a row marker with the table's TTL and the client's timestamp", got)
	}
	if got := mustBindWrite(t, catalog, insert, nil, nil, expr.Unset).Mutations[0].Changes[0]; got.TTLSeconds != 0 {
		t.Errorf("a null TTL gave %d seconds, want none", got.TTLSeconds)
	}
}

func TestWriteRefusesBoundValues(t *testing.T) {
	catalog := writeCatalog(t)
	for _, c := range []struct {
		text  string
		value []byte
		words string
	}{
		{"INSERT INTO t (k, c) VALUES (?, 1)", expr.Unset, "unset"},
		{"INSERT INTO t (k, c) VALUES (1, ?)", nil, "null"},
		{"INSERT INTO t (k, c) VALUES (1, 1) USING TIMESTAMP ?", nil, "null value of timestamp"},
		{"INSERT INTO t JSON ?", nil, "JSON"},
		{"UPDATE t SET m[?] = 1 WHERE k = 1 AND c = 1", expr.Unset, "unset value for map key"},
		{"UPDATE t SET l[?] = 1 WHERE k = 1 AND c = 1", []byte{}, "null value for list index"},
		{"UPDATE n SET hits = hits + ? WHERE k = 1", nil, "null value for counter"},
		{"DELETE FROM t WHERE k = 1 AND c = 1 IF v = ?", expr.Unset, "'unset' value in condition"},
		{"DELETE FROM t WHERE k = 1 AND c = 1 IF v IN ?", nil, "null list"},
	} {
		wantInvalid(t, c.text, bindWrite(planWrite(t, catalog, c.text), new(BoundWrite), c.value), c.words)
	}
}

func TestWriteChecksItsConsistencyLevel(t *testing.T) {
	catalog := writeCatalog(t)
	for text, level := range map[string]partition.Consistency{
		"DELETE FROM t WHERE k = 1":                     partition.Serial,
		"DELETE FROM t WHERE k = 1 AND c = 1 IF EXISTS": partition.LocalSerial,
		"DELETE FROM n WHERE k = 1":                     partition.Any,
	} {
		err := planWrite(t, catalog, text).Bind(new(BoundWrite), level, clientTime, func(int) [][]byte { return nil })
		wantInvalid(t, text, err, level.String())
	}
}

func TestBatchHasOneMutationForEachPartition(t *testing.T) {
	const partitions = 3 * maxLinearSearch
	part := planWrite(t, writeCatalog(t), "DELETE FROM t WHERE k = ? AND c = 1")
	w, err := JoinWrites(syntax.Logged, slices.Repeat([]*Write{part}, 3*partitions))
	if err != nil {
		t.Fatal(err)
	}
	var b BoundWrite
	for range 2 {
		err := w.Bind(&b, partition.One, clientTime, func(i int) [][]byte { return [][]byte{types.EncodeInt(int32(i % partitions))} })
		if err != nil || len(b.Mutations) != partitions || b.Kind != partition.LoggedBatch {
			t.Fatalf("got %d mutations of a %s: %v", len(b.Mutations), b.Kind, err)
		}
		for i, m := range b.Mutations {
			if types.DecodeInt(m.Key) != int32(i) || len(m.Changes) != 3 {
				t.Fatalf("mutation %d is %+v", i, m)
			}
		}
		b.Reset()
	}
}

func TestBatchThresholds(t *testing.T) {
	catalog := writeCatalog(t)
	batch := func(kind string, keys ...int) *Write {
		text := "BEGIN " + kind + " BATCH INSERT INTO t (k, c, v) VALUES (0, 0, ?) USING TTL 0"
		for _, key := range keys {
			text += fmt.Sprintf(" DELETE FROM t WHERE k = %d", key)
		}
		return planWrite(t, catalog, text+" APPLY BATCH")
	}
	// Cassandra 5.0 counts 103 bytes in a batch of two partitions, beside the text.
	for _, c := range []struct {
		write     *Write
		textBytes int
		want      string
	}{
		{batch("", 1), batchWarnBytes - 103, "<nil> []"},
		{batch("", 1), batchWarnBytes - 102, "<nil> [Batch for [ks.t] is of size 5121, exceeding specified threshold of 5120 by 1.]"},
		{batch("", 1), batchFailBytes - 102, "Batch too large"},
		{batch("", 0), batchFailBytes, "<nil> []"},
		{batch("UNLOGGED", 1, 2, 3, 4, 5, 6, 7, 8, 9), 0, "<nil> []"},
		{batch("UNLOGGED", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10), 0, "<nil> [Unlogged batch covering 11 partitions"},
	} {
		var b BoundWrite
		err := bindWrite(c.write, &b, make([]byte, c.textBytes))
		if got := fmt.Sprintf("%v %v", err, b.Warnings); !strings.HasPrefix(got, c.want) {
			t.Errorf("with %d bytes: got %s, want %s", c.textBytes, got, c.want)
		}
	}
}

func TestWriteBoundsWhatInMultiplies(t *testing.T) {
	list := func(count int) []byte {
		items := make([][]byte, count)
		for i := range items {
			items[i] = types.EncodeInt(int32(i))
		}
		return types.ListOf(types.Int).Join(items)
	}
	w := planWrite(t, writeCatalog(t), "UPDATE t SET v = ? WHERE k IN ? AND c IN ?")
	wantInvalid(t, "rows", bindWrite(w, new(BoundWrite), nil, list(1000), list(1000)), "at most 100000 rows")
	wantInvalid(t, "bytes", bindWrite(w, new(BoundWrite), make([]byte, 1<<20), list(10), list(10)), "at most 64 MiB")
}

func TestListLookupsResolveEachPartitionApart(t *testing.T) {
	catalog := writeCatalog(t)
	const text = "UPDATE t SET l[0] = 1, l = l - [2] WHERE c = 1 AND k IN "
	if lookups := mustBindWrite(t, catalog, text+"(1)").ListLookups(); len(lookups) > 0 {
		t.Fatal("a write under one token needs no lookups")
	}
	b := mustBindWrite(t, catalog, text+"(1, 2)")
	lookups := b.ListLookups()
	wantInvalid(t, "no list", mustBindWrite(t, catalog, text+"(1, 2)").ListLookups()[0].Resolve(partition.Page{}), "is null")
	for i, lookup := range lookups {
		paths := [][]byte{{byte(i), 0}, {byte(i), 1}}
		var page partition.Page
		page.AppendRow(types.ListOf(types.Blob).Join(paths), types.ListOf(types.Int).Join([][]byte{intOne, intTwo}))
		if err := lookup.Resolve(page); err != nil {
			t.Fatal(err)
		}
		column := catalog.Table("ks", "t").Column("l").ID
		want := []partition.Edit{
			{Op: partition.DeleteElement, Column: column, Path: paths[1]},
			{Op: partition.SetElement, Column: column, Path: paths[0], Value: intOne},
		}
		if got := b.Mutations[i].Changes[0].Edits; !reflect.DeepEqual(got, want) {
			t.Errorf("partition %d: got %+v, want %+v", i, got, want)
		}
	}
}

const preparedInsert = "INSERT INTO t (k, c, v) VALUES (?, ?, ?)"

func TestPreparedInsertAllocatesNothing(t *testing.T) {
	w, values := planWrite(t, writeCatalog(t), preparedInsert), [][]byte{intOne, intTwo, []byte("text")}
	var b BoundWrite
	if allocations := testing.AllocsPerRun(10, func() {
		if err := bindWrite(w, &b, values...); err != nil || len(b.Mutations) != 1 {
			t.Fatal(b.Mutations, err)
		}
		b.Reset()
	}); allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func BenchmarkBindInsert(b *testing.B) {
	w, values := planWrite(b, writeCatalog(b), preparedInsert), [][]byte{intOne, intTwo, make([]byte, 200)}
	var bound BoundWrite
	b.ReportAllocs()
	for b.Loop() {
		if err := bindWrite(w, &bound, values...); err != nil {
			b.Fatal(err)
		}
		bound.Reset()
	}
}
