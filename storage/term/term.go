// Package term says under which terms an index lists a row, and which terms a filter needs. Storing them is left
// to package run.
//
// A term is the key encoding of a value, after the index's folding; that of a map's entry is its key's and then
// its value's. A long one is cut, so terms only narrow a search: the row itself is always judged again.
//
//	term, format 1:  | key of up to 64 bytes |  or  | its first 56 bytes | xxHash of all of it: 8 |
package term

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/row"
)

const (
	maxBytes = 64
	// Terms are in the order of their values up to this length.
	orderedBytes = maxBytes - 8
)

// ID names a way to derive terms from a table's rows. It does not name a schema.Index: the terms stored under it
// stay right when an index is dropped and created again.
//
//	| column | part: 2 bits | folding: 3 bits |
type ID uint64

// Index derives the terms of one schema.Index.
type Index struct {
	ID      ID
	Column  *schema.Column
	part    schema.IndexPart
	folding schema.Folding
}

// NewIndex returns the Index of one of a table's indexes.
func NewIndex(table *schema.Table, index *schema.Index) Index {
	id := ID(index.Column)<<2 | ID(index.Part)
	for _, folds := range [...]bool{index.Folding.Case, index.Folding.Composition, index.Folding.Accents} {
		if id <<= 1; folds {
			id++
		}
	}
	return Index{id, table.ColumnByID(index.Column), index.Part, index.Folding}
}

// Indexes returns those of a table that queries use. A nil table has none.
func Indexes(table *schema.Table) (indexes []Index) {
	if table == nil {
		return nil
	}
	for _, index := range table.Indexes {
		if table.IndexOn(index.Column, index.Part) == index {
			indexes = append(indexes, NewIndex(table, index))
		}
	}
	return indexes
}

// Coverage is a hash of a set of indexes. That of none is 0.
type Coverage uint64

// CoverageOf hashes indexes in any order.
func CoverageOf(indexes []Index) (sum Coverage) {
	for _, index := range indexes {
		var id [8]byte
		binary.LittleEndian.PutUint64(id[:], uint64(index.ID))
		sum += Coverage(xxhash.Sum64(id[:]))
	}
	return sum
}

// FindsPartitions reports whether a term stands for every row of a partition.
func (x *Index) FindsPartitions() bool {
	return x.Column.Role == schema.PartitionKey || x.Column.Role == schema.Static
}

// Deriver derives terms, reusing its memory. Its zero value is ready.
type Deriver struct {
	live    partition.Row
	merger  row.Merger
	decoder partition.ClusteringDecoder
	values  [][]byte

	term, folded []byte
}

// Live returns what a version adds to its row that is live at now, or nil. It is valid until the next call.
func (d *Deriver) Live(table *schema.Table, key []byte, v row.Version, now row.Seconds) *partition.Row {
	kind := key[len(row.Prefix(key))]
	if kind == row.KindIntervals {
		return nil
	}
	// A cell in a column that is newer than this descriptor keeps the row's key alive too.
	if _, live := v.Live(&d.live, table, row.Uncovered, now); !live && d.merger.Summarize(kind, v).LiveUntil <= now {
		return nil
	}
	return &d.live
}

// Each visits the terms of the live row under a key. One may come twice, and each is valid during its visit.
func (d *Deriver) Each(x *Index, table *schema.Table, key []byte, live *partition.Row, visit func(term []byte)) {
	column := x.Column
	switch column.Role {
	case schema.PartitionKey:
		d.values = partition.SplitKey(d.values[:0], table, row.PartitionKey(key))
		visit(d.of(x, nil, d.values[column.Position]))
	case schema.Clustering:
		if values, _ := d.decoder.Split(table, key[len(row.Prefix(key))+1:], nil); column.Position < len(values) {
			visit(d.of(x, nil, values[column.Position]))
		}
	default:
		for i := range live.Cells {
			switch cell := &live.Cells[i]; {
			case cell.Column != column.ID:
			case x.part == schema.MapKeys || x.part == schema.Elements && column.Type.Kind == types.KindSet:
				visit(d.of(x, nil, cell.Path))
			default:
				visit(d.of(x, cell.Path, cell.Value))
			}
		}
	}
}

// of returns the term of a value, which for a map's entry is under a key. It is valid until the next call.
func (d *Deriver) of(x *Index, mapKey, value []byte) []byte {
	if x.folding != (schema.Folding{}) {
		d.folded = eval.AppendFolded(d.folded[:0], value, x.folding)
		value = d.folded
	}
	t, term := x.Column.Type, d.term[:0]
	switch x.part {
	case schema.Elements:
		t = t.Params[len(t.Params)-1]
	case schema.MapKeys:
		t = t.Params[0]
	case schema.MapEntries:
		t, term = t.Params[1], t.Params[0].AppendKey(term, mapKey, false)
	}
	if term = t.AppendKey(term, value, false); len(term) > maxBytes {
		term = binary.BigEndian.AppendUint64(term[:orderedBytes], xxhash.Sum64(term))
	}
	d.term = term
	return term
}
