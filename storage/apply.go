package storage

import (
	"bytes"
	"errors"
	"runtime/debug"
	"sync"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

// applier carries out one command.
type applier struct {
	liveRows
	owner *Range
	view  *view
	// commandTime may be behind the range's clock, in a command that is delivered late.
	commandTime partition.Micros

	buffered  *buffer.Table
	inspector Inspector

	prepared      [][]partition.Change
	key           []byte
	cells         []row.Cell
	made          []byte // the list keys, element orders and sums that cells point to
	fresh, merged row.Merger
}

var appliers = sync.Pool{New: func() any { return new(applier) }}

// Apply applies one command inside a batch: mutations[i] to tables[i]. If a Check fails, or the error is a
// *cqlerr.Error or partition.ErrStaleSchema, nothing is applied. Any other means that the range has failed.
// With no mutations it only advances the range's clock, by which deletes and expired cells are purged.
func (r *Range) Apply(tables []*schema.Table, mutations []partition.Mutation, now partition.Micros) (outcome partition.Outcome, err error) {
	v, err := r.hold()
	if err != nil {
		return outcome, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	a := r.newApplier(v, now)
	outcome, err = a.apply(tables, mutations)
	a.release()
	return outcome, err
}

func (r *Range) newApplier(v *view, now partition.Micros) *applier {
	r.clock = max(r.clock, now)
	a := appliers.Get().(*applier)
	a.owner, a.view, a.commandTime = r, v, now
	return a
}

func (a *applier) release() {
	clear(a.prepared)
	a.owner, a.view, a.buffered, a.prepared = nil, nil, nil, a.prepared[:0]
	a.close()
	appliers.Put(a)
}

func (a *applier) apply(tables []*schema.Table, mutations []partition.Mutation) (partition.Outcome, error) {
	// Whatever can refuse the command comes before its first write.
	for i := range mutations {
		m := &mutations[i]
		changes := m.Changes
		if m.Check != nil || looksIntoLists(changes) {
			a.aim(tables[i], m)
			var outcome partition.Outcome
			var err error
			if changes, outcome, err = a.prepare(m); err != nil || outcome.Rejected {
				return outcome, asRefusal(err)
			}
		}
		a.prepared = append(a.prepared, changes)
	}
	for i, changes := range a.prepared {
		a.aim(tables[i], &mutations[i])
		for position := range changes {
			a.write(&changes[position], position)
		}
	}
	return partition.Outcome{}, nil
}

// asRefusal keeps a malformed command from passing for a failed range. Every replica would meet it, and all would stop.
func asRefusal(err error) error {
	if err == nil || errors.Is(err, partition.ErrStaleSchema) {
		return err
	}
	return cqlerr.From(err)
}

// aim turns to a mutation's partition, without reading anything.
func (a *applier) aim(table *schema.Table, m *partition.Mutation) {
	a.table, a.buffered = table, a.view.active.Writable(table.ID, len(table.Clustering) > 0)
	a.sources, a.now = a.view.table(table.ID, allWrites, a.owner.store.cache), row.SecondsOf(a.owner.clock)
	a.prefix = row.AppendPrefix(a.prefix[:0], m.Token, m.Key)
}

// look prepares to read the partition, with the command's own writes so far.
func (a *applier) look() {
	a.open(a.sources, a.now)
	a.enter()
}

func (a *applier) timestamp(c *partition.Change) partition.Micros {
	switch {
	case a.table.IsCounter(): // log order decides
		a.owner.clock++
		return a.owner.clock
	case c.Timestamp == partition.NoTimestamp:
		return a.commandTime
	}
	return c.Timestamp
}

// graceEnd is always after the clock, so nothing is past its grace when it is written.
func (a *applier) graceEnd() row.Seconds { return a.now + row.Seconds(a.table.GCGraceSeconds) + 1 }

func (a *applier) deletesInterval(c *partition.Change) bool {
	return (c.Kind == partition.DeleteRange || c.Kind == partition.DeletePartition) && len(a.table.Clustering) > 0
}

// aimAtRow sets a.key to the row that a change edits or deletes.
func (a *applier) aimAtRow(c *partition.Change) {
	if c.Kind == partition.UpdateStatic {
		a.key = a.appendKey(a.key[:0], row.KindStatic, nil)
	} else {
		a.key = a.appendKey(a.key[:0], row.KindRegular, c.Clustering)
	}
}

// write applies the change at a position in its mutation.
func (a *applier) write(c *partition.Change, position int) {
	timestamp := a.timestamp(c)
	if a.deletesInterval(c) {
		a.writeInterval(c, row.Stamp{Timestamp: timestamp, Purge: a.graceEnd()})
		return
	}
	a.aimAtRow(c)
	// A delete whose grace has ended is gone on one replica and not yet on another, so a write that it could
	// hide must not be left to meet it. Such a write replaces the row with what it is now. So does a counter's.
	settle := a.table.IsCounter() || a.sources.mayMeetLapsed(timestamp-1, a.now)
	if settle {
		a.loadRow()
	}
	if a.makeCells(c, timestamp, position); len(a.cells) == 0 {
		return
	}
	for i := range a.cells {
		if cell := &a.cells[i]; cell.Purge != 0 {
			a.buffered.Horizon.Note(cell.Timestamp, cell.Purge)
		}
	}
	if settle {
		a.fresh.Add(a.cells)
		a.fresh.Settled = a.now
		a.buffered.Put(a.key, a.fresh.Version(), &a.merged)
	} else {
		a.buffered.Put(a.key, a.fresh.Of(a.cells), &a.merged)
	}
}

// loadRow puts in a.fresh what every replica agrees is under a.key.
func (a *applier) loadRow() {
	a.look()
	a.fresh.Load(a.regular.finder.row(&a.sources, a.key))
	a.fresh.Cover(a.coverBeforeHeld(), a.key[len(a.prefix):])
	a.fresh.Purge(a.now)
	a.fresh.DropColumns(func(id schema.ColumnID) bool { return a.table.ColumnByID(id) == nil })
}

func (a *applier) writeInterval(c *partition.Change, stamp row.Stamp) {
	start, end := []byte{row.KindStatic}, []byte{row.KindRegular + 1}
	if c.Kind == partition.DeleteRange {
		if start = append([]byte{row.KindRegular}, c.Clustering...); len(c.End) > 0 {
			end = append([]byte{row.KindRegular}, c.End...)
		}
	}
	switch {
	case bytes.Compare(start, end) >= 0:
	case c.HeldFrom != nil:
		a.holdInterval(start, end, stamp.Timestamp, c.HeldFrom)
	default:
		a.putInterval(start, end, stamp)
	}
}

func (a *applier) putInterval(start, end []byte, stamp row.Stamp) {
	a.buffered.Horizon.Note(stamp.Timestamp, stamp.Purge)
	a.key = a.appendKey(a.key[:0], row.KindIntervals, nil)
	a.buffered.Put(a.key, row.NewInterval(start, end, stamp), &a.merged)
}
