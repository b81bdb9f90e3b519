package storage

import (
	"encoding/binary"

	"flotilla/cql/partition"
	"flotilla/cql/types"
	"flotilla/storage/row"
)

// makeCells turns a change of one row into a.cells.
func (a *applier) makeCells(c *partition.Change, timestamp partition.Micros, position int) {
	a.cells, a.made = a.cells[:0], a.made[:0]
	dead := row.Stamp{Timestamp: timestamp, Purge: a.graceEnd()}
	live := row.Stamp{Timestamp: timestamp, Exact: c.Exact, Origin: c.Origin}
	if live.Expires = row.Seconds(c.ExpiresSeconds); c.TTLSeconds > 0 {
		live.Expires = row.SecondsOf(a.commandTime) + row.Seconds(c.TTLSeconds)
	}
	if live.Expires != 0 {
		live.Purge = max(live.Expires, dead.Purge)
	}
	switch c.Kind {
	case partition.Insert:
		a.addCell(row.SlotMarker, &live)
	case partition.DeleteRow, partition.DeleteRange, partition.DeletePartition:
		a.addCell(row.SlotDelete, &dead).Dead = true
		return
	}
	for i := range c.Edits {
		edit := &c.Edits[i]
		if a.table.ColumnByID(edit.Column) == nil {
			continue // dropped since the write was planned
		}
		slot := row.ColumnSlot(edit.Column)
		switch edit.Op {
		case partition.Set:
			a.addCell(slot, &live).Value = edit.Value
		case partition.Delete:
			a.addCell(slot, &dead).Dead = true
		case partition.Clear:
			cell := a.addCell(slot, &dead)
			cell.Dead, cell.Timestamp = true, timestamp-1
		case partition.SetElement:
			cell := a.addCell(slot, &live)
			cell.Element, cell.Order, cell.Path, cell.Value = true, a.order(edit), edit.Path, edit.Value
		case partition.DeleteElement:
			cell, order := a.addCell(slot, &dead), a.order(edit)
			cell.Element, cell.Order, cell.Path, cell.Dead = true, order, order, true
		case partition.Append, partition.Prepend:
			key := a.listKey(edit.Op, position, i)
			cell := a.addCell(slot, &live)
			cell.Element, cell.Order, cell.Path, cell.Value = true, key, key, edit.Value
		case partition.Increment:
			a.increment(slot, edit.Value, &live)
		}
	}
}

func (a *applier) addCell(slot row.Slot, stamp *row.Stamp) *row.Cell {
	a.cells = append(a.cells, row.Cell{Slot: slot, Stamp: *stamp})
	return &a.cells[len(a.cells)-1]
}

// order returns an element's path as it sorts.
func (a *applier) order(edit *partition.Edit) []byte {
	pathType := a.table.ColumnByID(edit.Column).Type.PathType()
	if pathType.Kind == types.KindBlob || pathType.IsString() {
		return edit.Path
	}
	start := len(a.made)
	a.made = pathType.AppendKey(a.made, edit.Path, false)
	return a.made[start:]
}

// listKey places a new list element, in the same place each time that the command is applied.
//
//	| command time: 8 | change: 4 | edit: 4 |    time and change are inverted for a Prepend
func (a *applier) listKey(op partition.EditOp, change, edit int) []byte {
	time, position := uint64(a.commandTime)|1<<63, uint32(change)
	if op == partition.Prepend {
		time, position = ^time, ^position
	}
	start := len(a.made)
	a.made = binary.BigEndian.AppendUint64(a.made, time)
	a.made = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(a.made, position), uint32(edit))
	return a.made[start:]
}

// increment adds to a counter of the row in a.fresh, or to the sum that this change has already made.
func (a *applier) increment(slot row.Slot, amount []byte, stamp *row.Stamp) {
	var sum *row.Cell
	for i := range a.cells {
		if a.cells[i].Slot == slot && !a.cells[i].Dead {
			sum = &a.cells[i]
		}
	}
	if sum == nil {
		sum = a.addCell(slot, stamp)
		sum.Value = a.fresh.Value(slot)
	}
	start := len(a.made)
	a.made = binary.BigEndian.AppendUint64(a.made, uint64(types.DecodeBigint(sum.Value)+types.DecodeBigint(amount)))
	sum.Value = a.made[start:]
}
