package partition

import (
	"flotilla/api/token"
	"flotilla/cql/schema"
)

// Read asks one range for a page of rows, from one partition or from a span of tokens.
type Read struct {
	Consistency Consistency
	Table       TableRef
	// Key and Token name the partition. A nil Key makes this a scan of Span, which must lie in one range.
	Key   []byte
	Token token.Token
	Span  token.Span

	// Slices are ascending and disjoint. None means every row, and then a partition that has static values
	// but no rows yields one row.
	Slices  []Slice
	Reverse bool
	Filters []Predicate
	// Distinct yields one row for each live partition, with its key and static columns.
	Distinct bool
	Outputs  []Output
	// Folds, if any, reduce the page to one row of partial aggregates over Outputs.
	Folds []Fold
	// Nearest, unless nil, makes this a search by vector, which has no Folds, After or Limit.
	Nearest *Nearest

	// After resumes behind the last row of an earlier page.
	After *Position
	// Limit and PerPartitionLimit count the rows that pass the filters; 0 is none. A page also ends when it
	// has grown large or cost much to find, so it may be short, or even empty, and still have a Next.
	Limit, PerPartitionLimit int
}

// Output is one value of each returned row.
type Output struct {
	Kind   OutputKind
	Column schema.ColumnID
}

// OutputKind says what is reported of a column.
type OutputKind uint8

// The kinds of output. For a multi-cell column WriteTime and TTL are lists, with one item for each cell
// (for a UDT, each field), in the order of the value.
const (
	Value     OutputKind = iota
	WriteTime            // bigint
	TTL                  // int
	ListPaths            // list<blob>: the keys of a list's cells
)

// Fold is an aggregate that a replica computes over one of the outputs.
type Fold struct {
	Kind   FoldKind
	Output int // unused by CountRows
}

// FoldKind names an aggregate.
type FoldKind uint8

// The aggregates.
const (
	CountRows FoldKind = iota
	Count
	Min
	Max
	Sum
	Avg
	First // the value in the first row, for a plain column selected beside an aggregate
)

// Position is a place in a table's rows.
type Position struct {
	Key        []byte
	Clustering []byte
	// PartitionDone means that nothing more of this partition is wanted.
	PartitionDone bool
	// PartitionRows counts the rows already returned from this partition.
	PartitionRows int
}

// Page is the answer to a Read.
type Page struct {
	// Rows holds Count rows as the native protocol sends them, so that most pages reach the client uncopied:
	// each output as | length: 4, -1 for null | bytes |.
	Rows  []byte
	Count int
	// Next is where to resume. It is nil when the read reached its end, and set when it reached its Limit
	// with more possibly to come.
	Next *Position
}
