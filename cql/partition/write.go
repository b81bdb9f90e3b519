package partition

import (
	"math"

	"flotilla/api/token"
	"flotilla/cql/schema"
)

// Write is one statement or batch.
type Write struct {
	Consistency Consistency
	Kind        WriteKind
	// Mutations holds at most one for each table and partition. Those under one token commit together.
	Mutations []Mutation
	Retry     Retry
}

// WriteKind says what is promised of a Write's mutations, and names it in a WriteTimeout.
type WriteKind uint8

// The kinds of write.
const (
	Simple        WriteKind = iota // each token on its own
	UnloggedBatch                  // each token on its own
	CounterWrite                   // each token on its own
	// LoggedBatch applies all or none. It may deliver a mutation twice, so one that spans tokens holds no
	// edit that looks into a list: the frontend first resolves those with a ListPaths output.
	LoggedBatch
	Conditional // one mutation, with a Check
)

// String returns the write type that a WriteTimeout names.
func (k WriteKind) String() string {
	return [...]string{"SIMPLE", "UNLOGGED_BATCH", "COUNTER", "BATCH", "CAS"}[k]
}

// Idempotent reports whether all of w's mutations are.
func (w *Write) Idempotent() bool {
	for i := range w.Mutations {
		if !w.Mutations[i].Idempotent() {
			return false
		}
	}
	return true
}

// Mutation changes one partition of one table.
type Mutation struct {
	Table   TableRef
	Token   token.Token
	Key     []byte
	Changes []Change
	Check   *Check
}

// Idempotent reports whether applying m again, even after other writes, changes nothing more: every change has
// its own timestamp, and nothing depends on what the partition holds.
func (m *Mutation) Idempotent() bool {
	for i := range m.Changes {
		change := &m.Changes[i]
		if change.Timestamp == NoTimestamp {
			return false
		}
		for j := range change.Edits {
			switch change.Edits[j].Op {
			case Append, Prepend, SetIndex, DeleteIndex, CheckIndex, RemoveValue, Increment:
				return false
			}
		}
	}
	return m.Check == nil
}

// NoTimestamp makes a Change take the time of its command.
const NoTimestamp Micros = math.MinInt64

// Change changes one row, or deletes several.
type Change struct {
	Kind ChangeKind
	// Clustering is the row's clustering key, or where a DeleteRange starts.
	Clustering []byte
	// End is where a DeleteRange ends, as in a Slice.
	End []byte
	// Exact holds the clustering values as written, when the key cannot give them back (1.0 and 1.00).
	Exact      []byte
	Timestamp  Micros
	TTLSeconds int32 // the table's default is already filled in; 0 never expires
	// ExpiresSeconds, in place of a TTL, is the Unix time at which copied cells expire.
	ExpiresSeconds int64
	// Origin is zero except in a view's cells.
	Origin Origin
	Edits  []Edit
	// HeldFrom is set by the replica, and never sent. Unless nil, storage holds this DeleteRange or
	// DeletePartition until its rows from that clustering key on have been looked at.
	HeldFrom []byte
}

// ChangeKind says what a Change does.
type ChangeKind uint8

// The kinds of change.
const (
	Insert       ChangeKind = iota // edits a row and writes its marker
	Update                         // edits a row
	UpdateStatic                   // edits the partition's static columns
	DeleteRow
	DeleteRange
	DeletePartition
)

// Edit changes one column. Those of one list count in order; otherwise two for one cell meet as writes with
// equal timestamps do.
type Edit struct {
	Op     EditOp
	Column schema.ColumnID
	// Path is a set's element, a map's key, a UDT field's position (2 bytes), or a list cell's key.
	Path  []byte
	Value []byte
}

// EditOp says what an Edit does.
type EditOp uint8

// The operations on a column.
const (
	Set           EditOp = iota // writes Value to a single-cell column
	Delete                      // deletes the column, whether of one cell or many
	Clear                       // deletes a multi-cell column one microsecond earlier, ahead of new elements
	SetElement                  // writes Value at Path; a set's Value is empty
	DeleteElement               // deletes the cell at Path
	Append                      // adds Value after a list's elements
	Prepend                     // adds Value before them; the Prepends of one Change keep their order
	SetIndex                    // writes Value at the list index in Path (4 bytes)
	DeleteIndex                 // deletes the element at the list index in Path (4 bytes)
	CheckIndex                  // changes nothing, but the list must have the index in Path (4 bytes)
	RemoveValue                 // deletes every list element that equals Value
	Increment                   // adds Value to a counter or, under a Check, to a number or a text
)

// Check holds the conditions of a lightweight transaction, all of which must hold.
type Check struct {
	Conditions []Condition
	// Outputs are reported, if a condition fails, for each existing row that the conditions name.
	Outputs []Output
	// ShowsStatics makes a failure report every static column, and not only those that have conditions.
	// ShowsRegulars does so for the other columns.
	ShowsStatics, ShowsRegulars bool
}

// Condition is what one row must look like.
type Condition struct {
	Kind ConditionKind
	// Static names the partition's static row instead of Clustering.
	Static     bool
	Clustering []byte
	Predicates []Predicate
}

// ConditionKind says what a Condition asks.
type ConditionKind uint8

// The kinds of condition.
const (
	IfPredicates ConditionKind = iota
	IfExists
	IfNotExists
)

// Outcome is the result of a Write.
type Outcome struct {
	// Rejected is set when a condition did not hold. Current then has the rows that the Check asked for.
	Rejected bool
	Current  Page
	// Table is the descriptor that shaped Current. For a Retry it may be older than the write's.
	Table TableRef
}
