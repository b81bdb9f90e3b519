package row

import (
	"bytes"
	"cmp"
	"math"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Seconds is a Unix time.
type Seconds int64

// Forever is after every time.
const Forever Seconds = math.MaxInt64

// SecondsOf returns the second that holds t.
func SecondsOf(t partition.Micros) Seconds { return Seconds(t / 1e6) }

// Uncovered is the timestamp of no delete at all.
const Uncovered partition.Micros = math.MinInt64

// Slot says what a cell is about: the whole row, or a column.
type Slot uint64

// The slots that are not columns. They sort first, so a delete is met before what it removes.
const (
	SlotDelete Slot = iota
	SlotMarker      // written by INSERT: keeps a row alive that has no values
	firstColumnSlot
)

// ColumnSlot returns the slot of a column's cells.
func ColumnSlot(id schema.ColumnID) Slot { return Slot(id) + firstColumnSlot }

// Stamp is what the cells of one write share.
type Stamp struct {
	Timestamp partition.Micros
	// Expires is when a cell with a TTL stops being live, or 0.
	Expires Seconds
	// Purge is when a delete or an expired cell stops turning away older writes. It is 0 in other cells.
	Purge Seconds
	// Exact is how the write spelled the clustering values, as in a partition.Change.
	Exact []byte
	// Origin is zero except in a view's cells.
	Origin partition.Origin
}

func (s *Stamp) equal(other *Stamp) bool {
	return s.Timestamp == other.Timestamp && s.Expires == other.Expires && s.Purge == other.Purge &&
		s.Origin == other.Origin && bytes.Equal(s.Exact, other.Exact)
}

// Cell is a value or a delete. A delete that is not an Element also removes its column's elements.
type Cell struct {
	Slot    Slot
	Dead    bool
	Element bool
	// Order is an element's Path in an encoding that sorts by bytes, so that merging needs no schema.
	Order, Path []byte
	Value       []byte
	Stamp
}

func comparePlaces(a, b *Cell) int {
	if a.Slot != b.Slot {
		return cmp.Compare(a.Slot, b.Slot)
	}
	if a.Element != b.Element {
		return compareBools(a.Element, b.Element)
	}
	return bytes.Compare(a.Order, b.Order)
}

// beats decides between two cells in one place. As in Cassandra, the higher timestamp wins, then a delete,
// then the later expiry (a TTL beats none), then the greater value. The rest only makes the order total.
func (c *Cell) beats(other *Cell) bool {
	if c.Timestamp != other.Timestamp {
		return c.Timestamp > other.Timestamp
	}
	return cmp.Or(
		compareBools(c.Dead, other.Dead),
		cmp.Compare(c.Expires, other.Expires),
		cmp.Compare(c.Purge, other.Purge), // before the value, which an expired cell may have lost
		bytes.Compare(c.Value, other.Value),
		bytes.Compare(c.Path, other.Path),
		bytes.Compare(c.Exact, other.Exact),
	) > 0
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
