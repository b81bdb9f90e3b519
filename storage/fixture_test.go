package storage

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/run"
)

const epoch partition.Micros = 1_800_000_000e6

var tinyTuning = tuning{BlockBytes: 100, SegmentBytes: 700, stepSegments: 2, stepEntries: 25, gapRows: 2, unindexedRows: 2}

func newTable(id schema.TableID, graceSeconds int32, columns ...*schema.Column) *schema.Table {
	for i, column := range columns {
		column.ID, column.Name = schema.ColumnID(i), fmt.Sprint("c", i)
	}
	return schema.NewTable(schema.Table{ID: id, Keyspace: "ks", Name: fmt.Sprint("t", id), GCGraceSeconds: graceSeconds, Columns: columns})
}

func column(role schema.ColumnRole, t *types.Type) *schema.Column {
	return &schema.Column{Role: role, Type: t}
}

// The columns of plainTable and queueTable.
const (
	plainValue schema.ColumnID = 1
	queueValue schema.ColumnID = 2
)

var (
	plainTable = newTable(1, 864000, column(schema.PartitionKey, types.Bigint), column(schema.Regular, types.Blob))
	queueTable = newTable(2, 864000, column(schema.PartitionKey, types.Bigint), column(schema.Clustering, types.Bigint), column(schema.Regular, types.Blob))
)

func mutation(table *schema.Table, key int64, changes ...partition.Change) partition.Mutation {
	encoded := types.EncodeBigint(key)
	return partition.Mutation{Table: partition.Ref(table), Token: token.Of(encoded), Key: encoded, Changes: changes}
}

func clustering(table *schema.Table, n int64) []byte {
	return partition.AppendClustering(nil, table, [][]byte{table.Clustering[0].Type.EncodeInteger(n)})
}

func insert(clustering []byte, id schema.ColumnID, value []byte) partition.Change {
	return partition.Change{
		Kind: partition.Insert, Clustering: clustering, Timestamp: partition.NoTimestamp,
		Edits: []partition.Edit{{Op: partition.Set, Column: id, Value: value}},
	}
}

func deletion(kind partition.ChangeKind, start, end []byte) partition.Change {
	return partition.Change{Kind: kind, Clustering: start, End: end, Timestamp: partition.NoTimestamp}
}

func readOf(table *schema.Table, key int64, columns ...schema.ColumnID) *partition.Read {
	m := mutation(table, key)
	read := &partition.Read{Table: m.Table, Key: m.Key, Token: m.Token}
	for _, id := range columns {
		read.Outputs = append(read.Outputs, partition.Output{Column: id})
	}
	return read
}

func scanOf(table *schema.Table, columns ...schema.ColumnID) *partition.Read {
	read := readOf(table, 0, columns...)
	read.Key, read.Span = nil, token.Ring
	return read
}

// fixture is a range whose state is the number of commands applied.
type fixture struct {
	testing.TB
	*Range
	applied int
	now     partition.Micros
	failed  chan error
	// tables are those whose indexes the range knows.
	tables []*schema.Table
	// plannedChild is what the model test will split off next.
	plannedChild token.Span
}

// manualStore flushes and merges only when a test says so.
func manualStore(tuning tuning) *Store { return newStore(Options{MemoryBytes: 256 << 20}, tuning) }

func openFixture(t testing.TB, store *Store) *fixture {
	f := &fixture{TB: t, now: epoch, failed: make(chan error, 8)}
	f.open(store, filepath.Join(t.TempDir(), "range"))
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) open(store *Store, path string) {
	r, err := store.Open(path, Hooks{
		Checkpoint: func() []byte { return []byte(strconv.Itoa(f.applied)) },
		Table:      f.tableByID,
		Failed:     func(err error) { f.failed <- err },
	})
	f.must(err)
	f.Range = r
	f.must(f.restore())
}

func (f *fixture) must(err error) {
	if err != nil {
		f.Helper()
		f.Fatal(err)
	}
}

func (f *fixture) reopen() {
	f.must(f.Close())
	f.open(f.store, f.path)
}

func (f *fixture) command(tables []*schema.Table, mutations []partition.Mutation, now partition.Micros) (partition.Outcome, error) {
	f.Begin()
	defer f.End()
	f.applied++
	return f.Apply(tables, mutations, now)
}

func (f *fixture) write(table *schema.Table, key int64, changes ...partition.Change) {
	f.now++
	_, err := f.command([]*schema.Table{table}, []partition.Mutation{mutation(table, key, changes...)}, f.now)
	f.must(err)
}

// values returns the first output of each row, through all pages unless the read has a limit.
func (f *fixture) values(table *schema.Table, read *partition.Read) (values [][]byte) {
	for next := *read; ; {
		page, err := f.Read(table, &next, f.now, nil)
		f.must(err)
		for row := range page.All(len(read.Outputs)) {
			values = append(values, row[0])
		}
		if next.After = page.Next; page.Next == nil || read.Limit > 0 {
			return values
		}
	}
}

func (f *fixture) settle() {
	f.must(f.Flush())
	for f.mergeStep() {
	}
	f.must(f.view.Load().file.err())
}

func (f *fixture) hash() uint64 {
	f.Begin()
	compute := f.Hash()
	f.End()
	sum, err := compute()
	f.must(err)
	return sum
}

func (f *fixture) runs(table *schema.Table) []*run.Run {
	return f.view.Load().edition.Trees[table.ID].Runs
}

// copyFrom replaces the range with a snapshot of another.
func (f *fixture) copyFrom(other *fixture) {
	staged := f.path + ".staged"
	f.must(Stage(staged, bytes.NewReader(other.snapshotBytes())))
	if f.must(f.Install(staged, f.restore)); !bytes.Equal(f.State(), other.State()) {
		f.Fatalf("installed state %q, want %q", f.State(), other.State())
	}
}

func (f *fixture) restore() error {
	f.applied, _ = strconv.Atoi(string(f.State()))
	return nil
}
