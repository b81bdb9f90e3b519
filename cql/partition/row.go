package partition

import "flotilla/cql/schema"

// Row is what is live of one row at the time of a read. Storage fills it, and package eval judges it. Its
// slices are borrowed: they are valid only during the call that receives the row.
type Row struct {
	Clustering []byte
	Exact      []byte // as in Change
	// Inserted says that the marker of an INSERT is live, so that the row would exist without its cells.
	Inserted bool
	// InsertedExpiresSeconds is when that marker expires, or 0.
	InsertedExpiresSeconds int64
	// Cells are sorted by column id, then by path in the order of the collection's type (list keys and
	// field positions by their bytes). Cells of dropped columns may be among them.
	Cells []Cell
}

// Cell is a live value: a whole column, or one element or field of a multi-cell column.
type Cell struct {
	Column    schema.ColumnID
	Path      []byte
	Value     []byte // never nil
	Timestamp Micros
	// ExpiresSeconds is the Unix time at which the cell expires, or 0.
	ExpiresSeconds int64
}
