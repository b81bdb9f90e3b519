package storage

import (
	"bytes"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// A held delete is a range or partition delete that hides its rows from readers at once, but not from merges.
// The rows stay, on every replica, until the owner has looked at each, in as many commands as that takes, and
// releases it. That is how a table's views learn which of their rows a huge delete removes.
//
// A partition's held deletes are one settled row of a companion table, so they are flushed, hashed, split and
// copied like any other.
const (
	heldTables schema.TableID = 1 << 30

	heldIntervals schema.ColumnID = 0 // the body of a version of row.Intervals, whose grace never ends
	heldCursor    schema.ColumnID = 1 // the clustering key at which to go on looking
)

// HeldID returns the id under which a table's held deletes are stored. No table has it.
func HeldID(table schema.TableID) schema.TableID { return table | heldTables }

// HoldsFor reverses HeldID, and reports whether id is such an id.
func HoldsFor(id schema.TableID) (table schema.TableID, ok bool) {
	return id &^ heldTables, id&heldTables != 0
}

// heldSources returns the sources of a table's companion, or nil if that has none.
func (v *view) heldSources(id schema.TableID, through buffer.Sequence, cache *run.Cache) *sources {
	if _, isCompanion := HoldsFor(id); isCompanion {
		return nil
	}
	if s := v.table(HeldID(id), through, cache); len(s.runs) > 0 || s.buffers != [2]*buffer.Table{} {
		return new(s)
	}
	return nil
}

// heldRow is one partition's row in the companion table.
type heldRow struct {
	// intervals has no Body if nothing is held.
	intervals row.Version
	cursor    []byte

	key    []byte
	finder finder
	merger row.Merger
}

// load reads the partition with this prefix from the companion's sources, which may be nil.
func (h *heldRow) load(s *sources, prefix []byte) {
	h.intervals.Body, h.cursor = nil, nil
	if s != nil {
		h.key = append(append(h.key[:0], prefix...), row.KindRegular)
		h.decode(h.finder.row(s, h.key))
	}
}

func (h *heldRow) decode(versions []row.Version) {
	h.merger.Load(versions)
	h.intervals.Body, h.cursor = h.merger.Value(row.ColumnSlot(heldIntervals)), h.merger.Value(row.ColumnSlot(heldCursor))
}

// coverBeforeHeld returns the entered partition's deletes less those held, which alone may remove stored cells.
func (l *liveRows) coverBeforeHeld() row.Cover {
	if l.held.intervals.Body == nil {
		return l.cover
	}
	return l.cover[:len(l.cover)-1]
}

// holdInterval adds a delete to those that the partition holds.
func (a *applier) holdInterval(start, end []byte, timestamp partition.Micros, cursor []byte) {
	a.held.load(a.sources.held, a.prefix)
	versions := row.Cover{row.NewInterval(start, end, row.Stamp{Timestamp: timestamp, Purge: row.Forever})}
	if a.held.intervals.Body != nil {
		versions = append(versions, a.held.intervals)
		if bytes.Compare(a.held.cursor, cursor) < 0 {
			cursor = a.held.cursor
		}
	}
	merged, _ := versions.Merge(0)
	a.putHeld(merged.Body, cursor)
}

// putHeld replaces the partition's row in the companion table. With no intervals it removes the row.
func (a *applier) putHeld(intervals, cursor []byte) {
	stamp := row.Stamp{Timestamp: a.owner.clock}
	a.cells = a.cells[:0]
	if intervals == nil {
		stamp.Purge = a.now + 1
		a.addCell(row.SlotDelete, &stamp).Dead = true
	} else {
		a.addCell(row.ColumnSlot(heldIntervals), &stamp).Value = intervals
		a.addCell(row.ColumnSlot(heldCursor), &stamp).Value = cursor
	}
	a.fresh.Load(nil)
	a.fresh.Add(a.cells)
	a.fresh.Settled = a.now
	a.key = a.appendKey(a.key[:0], row.KindRegular, nil)
	a.view.active.Writable(HeldID(a.table.ID), false).Put(a.key, a.fresh.Version(), &a.merged)
	a.sources = a.view.table(a.table.ID, allWrites, a.owner.store.cache) // the companion may be new
}

// HeldBytes returns the size of the deletes that the partition holds, which each further one rewrites.
func (in *Inspector) HeldBytes() int { return len(in.a.held.intervals.Body) }

// EnterHeld enters the first partition that holds deletes, as if it held none, and returns its key, or nil.
func (in *Inspector) EnterHeld() []byte {
	a := in.a
	if a.sources.held == nil {
		return nil
	}
	a.it.open(a.sources.held, nil, false)
	for a.it.advance(firstKey); a.it.key() != nil; a.it.next() {
		if a.held.decode(a.it.current()); a.held.intervals.Body != nil {
			a.prefix = append(a.prefix[:0], row.Prefix(a.it.key())...)
			in.enter(BeforeHeld)
			return row.PartitionKey(a.prefix)
		}
	}
	return nil
}

// HeldSlices returns the rows under the partition's held deletes that have yet to be looked at.
func (in *Inspector) HeldSlices() (slices []partition.Slice) {
	held := row.Intervals(in.a.held.intervals.Body)
	for i := range held.Len() {
		interval := held.Interval(i, 0)
		if interval.Timestamp == row.Uncovered || interval.End[0] == row.KindRegular && len(interval.End) == 1 {
			continue // it deletes nothing, or only the static row
		}
		covered := partition.Slice{Start: interval.Start[1:], End: interval.End[1:]}
		if left, ok := covered.Intersect(partition.Slice{Start: in.a.held.cursor}); ok {
			slices = append(slices, partition.Slice{Start: bytes.Clone(left.Start), End: bytes.Clone(left.End)})
		}
	}
	return slices
}

// Advance records that the partition's rows before a clustering key have been looked at.
func (in *Inspector) Advance(cursor []byte) { in.a.putHeld(in.a.held.intervals.Body, cursor) }

// Release makes the partition's held deletes ordinary ones, whose grace begins now.
func (in *Inspector) Release() {
	a, held := in.a, row.Intervals(in.a.held.intervals.Body)
	a.buffered = a.view.active.Writable(a.table.ID, true)
	for i := range held.Len() {
		if interval := held.Interval(i, 0); interval.Timestamp != row.Uncovered {
			a.putInterval(interval.Start, interval.End, row.Stamp{Timestamp: interval.Timestamp, Purge: a.graceEnd()})
		}
	}
	a.putHeld(nil, nil)
}
