package importer

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// row is the live cells of one row, in an order that does not depend on how they were packed.
type row struct {
	token           token.Token
	key, clustering []byte
	static          bool
	cells           []cell
	marked          bool
	markerExpires   int64
	copied          []byte
}

type cell struct {
	column      schema.ColumnID
	path, value []byte
	timestamp   partition.Micros
	expires     int64
}

func compareCells(a, b cell) int {
	if a.column != b.column {
		return cmp.Compare(a.column, b.column)
	}
	return bytes.Compare(a.path, b.path)
}

// outlasting drops the cells that expire by a time, and returns the rest. A nil row has none.
func (r *row) outlasting(seconds int64) []cell {
	if r == nil {
		return nil
	}
	r.cells = slices.DeleteFunc(r.cells, func(c cell) bool { return c.expires != 0 && c.expires <= seconds })
	return r.cells
}

func (r *row) outlasts(seconds int64) bool {
	return len(r.outlasting(seconds)) > 0 || r.marked && (r.markerExpires == 0 || r.markerExpires > seconds)
}

func (r *row) copy(data []byte) []byte {
	r.copied = append(r.copied, data...)
	return r.copied[len(r.copied)-len(data):]
}

func (r *row) add(c *partition.Change) {
	if c.Kind == partition.Insert {
		r.marked, r.markerExpires = true, c.ExpiresSeconds
	}
	for _, edit := range c.Edits {
		if edit.Op == partition.Set || edit.Op == partition.SetElement {
			r.cells = append(r.cells, cell{edit.Column, r.copy(edit.Path), r.copy(edit.Value), c.Timestamp, c.ExpiresSeconds})
		}
	}
}

// rowReader joins the changes of blocks into rows, which may span blocks.
type rowReader struct {
	pull func() ([]byte, error, bool)
	stop func()
	err  error

	unpacker bulk.Unpacker
	// mutations are those left of the block. Of the first, taken changes have been read.
	mutations []partition.Mutation
	taken     int
	row       row
}

func newRowReader(blocks iter.Seq2[[]byte, error]) *rowReader {
	r := new(rowReader)
	r.pull, r.stop = iter.Pull2(blocks)
	return r
}

// peek returns the next change, or nil at the end or after an error.
func (r *rowReader) peek() (*partition.Mutation, *partition.Change) {
	for r.err == nil {
		switch {
		case len(r.mutations) == 0:
			block, err, ok := r.pull()
			if !ok {
				return nil, nil
			}
			if r.err = err; err == nil {
				r.mutations, r.err = r.unpacker.Unpack(block)
			}
		case r.taken == len(r.mutations[0].Changes):
			r.mutations, r.taken = r.mutations[1:], 0
		default:
			return &r.mutations[0], &r.mutations[0].Changes[r.taken]
		}
	}
	return nil, nil
}

// next returns a row that is valid until the next call, or nil.
func (r *rowReader) next() *row {
	m, c := r.peek()
	if c == nil {
		return nil
	}
	next := &r.row
	*next = row{token: m.Token, static: c.Kind == partition.UpdateStatic, cells: next.cells[:0], copied: next.copied[:0]}
	next.key, next.clustering = next.copy(m.Key), next.copy(c.Clustering)
	for c != nil && next.static == (c.Kind == partition.UpdateStatic) && bytes.Equal(c.Clustering, next.clustering) && bytes.Equal(m.Key, next.key) {
		next.add(c)
		r.taken++
		m, c = r.peek()
	}
	slices.SortFunc(next.cells, compareCells)
	return next
}
