package storage

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// withRandomIndexes returns a table with most of the indexes that it can have.
func (w *workload) withRandomIndexes(table *schema.Table) *schema.Table {
	indexed := *table
	indexed.Indexes = nil
	for _, column := range table.Columns {
		for _, part := range indexableParts(column) {
			if !table.IsCounter() && w.chance(80) {
				indexed.Indexes = append(indexed.Indexes, &schema.Index{Column: column.ID, Part: part})
			}
		}
	}
	return &indexed
}

func indexableParts(column *schema.Column) []schema.IndexPart {
	switch column.Type.Kind {
	case types.KindUDT, types.KindCounter:
		return nil
	case types.KindList, types.KindSet:
		return []schema.IndexPart{schema.Elements}
	case types.KindMap:
		return []schema.IndexPart{schema.Elements, schema.MapKeys, schema.MapEntries}
	}
	return []schema.IndexPart{schema.WholeValue}
}

// filters returns up to two that an index could serve.
func (w *workload) filters(table *schema.Table) (filters []partition.Predicate) {
	for range 1 + w.IntN(3)/2 {
		column := pick(w.Rand, table.Columns...)
		parts := indexableParts(column)
		if parts == nil {
			continue
		}
		filter := partition.Predicate{Column: column.ID, Operator: partition.Contains, Values: [][]byte{w.operand(column)}}
		mapKey := []byte(pick(w.Rand, "", "a", "ab", "b"))
		switch pick(w.Rand, parts...) {
		case schema.MapKeys:
			filter.Operator, filter.Values[0] = partition.ContainsKey, mapKey
		case schema.MapEntries:
			filter.Operator, filter.Element = partition.Equal, mapKey
		case schema.WholeValue:
			filter.Operator = pick(w.Rand, partition.Equal, partition.Equal, partition.In,
				partition.Less, partition.LessOrEqual, partition.Greater, partition.GreaterOrEqual)
			if filter.Operator == partition.In {
				filter.Values = append(filter.Values, w.operand(column))
			}
		}
		filters = append(filters, filter)
	}
	return filters
}

func (w *workload) operand(column *schema.Column) []byte {
	switch kind := column.Type.Kind; {
	case column.Role == schema.PartitionKey:
		return types.EncodeBigint(int64(w.IntN(w.partitions)))
	case kind == types.KindDecimal:
		return w.decimal(w.IntN(w.rows))
	case kind == types.KindInt:
		return types.EncodeInt(int32(w.IntN(w.rows)))
	case kind == types.KindSet:
		return w.decimal(w.IntN(6) - 3)
	case kind == types.KindBlob:
		return bytes.Repeat([]byte{byte(w.IntN(3))}, pick(w.Rand, 0, 1, 1, 28, 30, 900))
	}
	return types.EncodeInt(w.Int32N(4))
}

const indexedRows = 3000

var indexedQueue = func() *schema.Table {
	table := *queueTable
	table.Indexes = []*schema.Index{{Column: queueValue}}
	return &table
}()

func openIndexed(t *testing.T) *fixture {
	f := openFixture(t, manualStore(tinyTuning))
	f.tables = []*schema.Table{indexedQueue}
	return f
}

// fillValues gives each of the first rows of ten partitions a value.
func (f *fixture) fillValues(rows int64, value string, ttlSeconds int32) {
	for n := range rows {
		change := insert(clustering(queueTable, n/10), queueValue, []byte(value))
		change.TTLSeconds = ttlSeconds
		f.write(indexedQueue, n%10, change)
	}
}

func readWhere(value string) *partition.Read {
	read := scanOf(indexedQueue, queueValue)
	read.Filters = []partition.Predicate{{Column: queueValue, Values: [][]byte{[]byte(value)}}}
	return read
}

// listed returns the number of rows that the index offers a read, or -1 if the read would not use it.
func (f *fixture) listed(value string) (count int) {
	moment := beginAt(f.now)
	v, err := f.hold()
	f.must(err)
	defer f.release(v, &err)
	var c candidates
	defer c.close()
	s := v.table(indexedQueue.ID, v.active.Published(), nil)
	if c.allow(v, moment, false); !c.choose(indexedQueue, &s, readWhere(value).Filters) {
		return -1
	}
	for c.open(firstKey, nil); c.key() != nil; c.advance(keyAfter(c.key()), false) {
		count++
	}
	return count
}

func TestStalePostingsCostOneRead(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"overwritten": func(f *fixture) { f.fillValues(indexedRows, "done", 0) },
		"expired":     func(f *fixture) { f.now += 100e6 },
		"range delete": func(f *fixture) {
			for key := range int64(10) {
				f.write(indexedQueue, key, deletion(partition.DeleteRange, nil, clustering(queueTable, indexedRows)))
			}
		},
	} {
		for _, flushed := range []bool{false, true} {
			f := openIndexed(t)
			if f.fillValues(indexedRows, "due", 50); flushed {
				f.must(f.Flush())
			}
			spoil(f)
			f.write(indexedQueue, 11, insert(clustering(queueTable, 0), queueValue, []byte("due")))
			before, found := f.listed("due"), len(f.values(indexedQueue, readWhere("due")))
			if after := f.listed("due"); before != indexedRows+1 || found != 1 || after != 1 {
				t.Errorf("%s, flushed %t: %d listed before a read that found %d, and %d after", name, flushed, before, found, after)
			}
			f.write(indexedQueue, 12, insert(clustering(queueTable, 0), queueValue, []byte("other")))
			f.must(errors.Join(f.Flush(), f.MergeAll(f.Context(), indexedQueue.ID)))
			if f.reopen(); f.listed("due") != 1 {
				t.Errorf("%s, flushed %t: %d listed after a merge", name, flushed, f.listed("due"))
			}
		}
	}
}

func TestReadHeedsNoNoteFromALaterRead(t *testing.T) {
	f := openIndexed(t)
	f.fillValues(1, "due", 0)
	f.must(f.Flush())
	earlier := beginAt(f.now)
	f.fillValues(1, "done", 0)
	f.values(indexedQueue, readWhere("due"))

	v := f.view.Load()
	var c candidates
	s := v.table(indexedQueue.ID, 0, nil)
	c.allow(v, earlier, false)
	c.choose(indexedQueue, &s, readWhere("due").Filters)
	if c.open(firstKey, nil); c.key() == nil || f.listed("due") != 0 {
		t.Errorf("the earlier read is offered %x, and a later one %d rows", c.key(), f.listed("due"))
	}
}

func (f *fixture) indexStats() IndexStats {
	stats, err := f.IndexStats(indexedQueue, indexedQueue.Indexes[0])
	f.must(err)
	return stats
}

func (f *fixture) unbuiltBytes() (left int64) {
	for _, task := range f.DueMerges() {
		if task.Kind == IndexTask {
			left += task.TotalBytes - task.DoneBytes
		}
	}
	return left
}

func TestBuildResumesAndIsNotUsedBeforeItsEnd(t *testing.T) {
	f := openIndexed(t)
	f.tables = []*schema.Table{queueTable}
	f.fillValues(indexedRows/10, "due", 0)
	f.settle()
	f.tables = []*schema.Table{indexedQueue}
	for left := f.unbuiltBytes(); left > 0; {
		if f.listed("due") != -1 || f.indexStats().Built {
			t.Fatalf("the index is used with %d bytes left to build", left)
		}
		if found := len(f.values(indexedQueue, readWhere("due"))); found != indexedRows/10 {
			t.Fatalf("a read during the build found %d rows", found)
		}
		for range 4 {
			f.mergeStep()
		}
		f.reopen()
		before := left
		if left = f.unbuiltBytes(); left >= before {
			t.Fatalf("%d bytes were left to build, and after a restart %d", before, left)
		}
	}
	if stats := f.indexStats(); f.listed("due") != indexedRows/10 || !stats.Built || stats.StoredBytes == 0 {
		t.Errorf("the built index lists %d rows: %+v", f.listed("due"), stats)
	}
	f.tables = []*schema.Table{queueTable}
	if f.settle(); f.indexStats().StoredBytes != 0 {
		t.Errorf("a dropped index still takes %d bytes", f.indexStats().StoredBytes)
	}
}

func TestHashFindsAnIndexThatDiffersFromItsTable(t *testing.T) {
	f := openIndexed(t)
	// Terms that are derived for another type stand in for wrong ones.
	wrong := *indexedQueue
	wrong.Columns = slices.Clone(wrong.Columns)
	wrong.Columns[queueValue] = &schema.Column{ID: queueValue, Role: schema.Regular, Type: types.Varint}
	f.tables = []*schema.Table{schema.NewTable(wrong)}
	f.fillValues(10, "due", 0)
	f.must(f.Flush())
	f.hash()

	f.tables = []*schema.Table{indexedQueue}
	f.Begin()
	compute := f.Hash()
	f.End()
	if _, err := compute(); err == nil || !strings.Contains(err.Error(), "lacks a row") {
		t.Errorf("got %v", err)
	}
}

func beginAt(now partition.Micros) run.Moment {
	moment := run.Begin()
	moment.Now = row.SecondsOf(now)
	return moment
}

func (f *fixture) tableByID(id schema.TableID) *schema.Table {
	if i := slices.IndexFunc(f.tables, func(table *schema.Table) bool { return table.ID == id }); i >= 0 {
		return f.tables[i]
	}
	return nil
}

// The older run still has the row's bytes and its posting, below the floor that the merge has reached.
func TestIndexReadInAMergeBringsBackNoPurgedCell(t *testing.T) {
	const indexed, deleted schema.ColumnID = 2, 3
	table := newTable(1, 0, column(schema.PartitionKey, types.Bigint), column(schema.Clustering, types.Bigint),
		column(schema.Regular, types.Blob), column(schema.Regular, types.Blob))
	table.Indexes = []*schema.Index{{Column: indexed}}
	tuning := defaultTuning
	tuning.stepEntries = 1
	f := openFixture(t, manualStore(tuning))
	f.tables = []*schema.Table{table}
	first := clustering(table, 0)
	f.write(table, 1, insert(first, indexed, []byte("wanted")), insert(first, deleted, []byte("deleted")))
	f.write(table, 1, insert(clustering(table, 1), indexed, []byte("other")))
	f.must(f.Flush())
	removal := insert(first, deleted, nil)
	removal.Edits[0].Op = partition.Delete
	f.write(table, 1, removal)
	f.now += 5e6
	_, _ = f.command(nil, nil, f.now)
	f.must(f.Flush())
	f.merge = newMerge(f.view.Load(), f.runs(table))
	f.mergeStep()

	read := scanOf(table, deleted)
	read.Filters = []partition.Predicate{{Column: indexed, Operator: partition.Equal, Values: [][]byte{[]byte("wanted")}}}
	if values := f.values(table, read); len(values) != 1 || values[0] != nil || f.merge == nil {
		t.Errorf("the deleted cell reads as %q, during the merge %v", values, f.merge)
	}
}
