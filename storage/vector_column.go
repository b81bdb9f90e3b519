package storage

import (
	"bytes"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/vector"
	"flotilla/storage/file"
	"flotilla/storage/ivf"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// vectorColumn finds an indexed column's values in one buffer or run. Versions are not merged: a live value is in
// one of them, and a search looks up the row before it believes any.
type vectorColumn struct {
	file.Subject
	table  *schema.Table
	column *schema.Column
	now    row.Seconds

	row       partition.Row
	versions  []row.Version
	keyValues [][]byte
	decoder   partition.ClusteringDecoder
}

func subjectOf(index *schema.Index) file.Subject {
	return file.Subject{Column: index.Column, Similarity: index.Similarity}
}

func (c *vectorColumn) reset(table *schema.Table, subject file.Subject, now row.Seconds) {
	c.Subject, c.table, c.column, c.now = subject, table, table.ColumnByID(subject.Column), now
}

// ofPartition reports whether all of a partition's rows share one value.
func (c *vectorColumn) ofPartition() bool {
	return c.column.Role == schema.PartitionKey || c.column.Role == schema.Static
}

// each visits every version from a key on, until visit returns false. value is nil in those that have none.
func (c *vectorColumn) each(source cursor, from []byte, visit func(key, value []byte) bool) {
	for key := source.Seek(from); key != nil; key = source.Next() {
		c.versions = source.AppendVersions(c.versions[:0])
		for _, version := range c.versions {
			if !visit(key, c.valueIn(key, version)) {
				return
			}
		}
	}
}

func (c *vectorColumn) valueIn(key []byte, version row.Version) []byte {
	suffix := key[len(row.Prefix(key)):]
	if suffix[0] == row.KindIntervals {
		return nil
	}
	if _, live := version.Live(&c.row, c.table, row.Uncovered, c.now); !live {
		return nil
	}
	switch c.column.Role {
	case schema.PartitionKey:
		c.keyValues = partition.SplitKey(c.keyValues[:0], c.table, row.PartitionKey(key))
		return c.keyValues[c.column.Position]
	case schema.Clustering:
		if values, _ := c.decoder.Split(c.table, suffix[1:], c.row.Exact); c.column.Position < len(values) {
			return values[c.column.Position]
		}
	default:
		for i := range c.row.Cells {
			if cell := &c.row.Cells[i]; cell.Column == c.Column {
				return cell.Value
			}
		}
	}
	return nil
}

// vectors yields what an index should hold of a run's keys in [first, last].
func (c *vectorColumn) vectors(edition *file.Edition, r *run.Run, first, last []byte) ivf.Vectors {
	return func(yield func([]byte, []float32) bool) {
		var source run.Cursor
		source.Open(r, edition, nil)
		elements := make([]float32, c.column.Type.Dimension)
		c.each(&source, first, func(key, value []byte) bool {
			return bytes.Compare(key, last) <= 0 && (!vector.Decode(elements, value, c.Similarity) || yield(key, elements))
		})
	}
}

// lastPiece returns the last of a run's pieces on a subject, or nil.
func lastPiece(edition *file.Edition, id run.ID, subject file.Subject) (last *file.Piece) {
	for _, p := range edition.Pieces {
		if p.Run == id && p.Subject == subject {
			last = p
		}
	}
	return last
}

// uncovered returns the key from which no piece covers a run, or nil if they cover it all.
func uncovered(edition *file.Edition, r *run.Run, subject file.Subject) []byte {
	switch last := lastPiece(edition, r.ID, subject); {
	case last == nil:
		return r.Start()
	case bytes.Compare(last.Last, r.Segments[len(r.Segments)-1].Last) >= 0:
		return nil
	default:
		return keyAfter(last.Last)
	}
}

// uncoveredBytes returns the size of the segments that no piece covers whole.
func uncoveredBytes(edition *file.Edition, r *run.Run, subject file.Subject) int64 {
	if from := uncovered(edition, r, subject); from != nil {
		return segmentBytes(r.Segments[r.Search(from):])
	}
	return 0
}

func segmentBytes(segments []*run.Segment) (sum int64) {
	for _, s := range segments {
		sum += s.Stats.Bytes
	}
	return sum
}
