package row

import (
	"slices"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Merger combines versions of one row. It borrows their bytes, and its zero value is an empty row.
type Merger struct {
	// Settled is as in Version.
	Settled Seconds

	cells, added, spare []Cell
	body                []byte
}

// Load starts over from a row's versions, newest first.
func (m *Merger) Load(versions []Version) {
	m.cells, m.Settled = m.cells[:0], 0
	for i, v := range versions {
		if i == 0 {
			m.cells = v.appendCells(m.cells)
		} else {
			m.added = v.appendCells(m.added[:0])
			m.merge(m.added)
		}
		if m.Settled = v.Settled(); m.Settled != 0 {
			return
		}
	}
}

// Add merges in cells that come in any order, and reorders them.
func (m *Merger) Add(cells []Cell) { m.merge(arrange(cells)) }

// Of returns the version that holds just these cells, and reorders them. It is valid until the next call.
func (m *Merger) Of(cells []Cell) Version {
	v := encode(m.body[:0], dropHidden(arrange(cells), Uncovered), 0)
	m.body = v.Body
	return v
}

// arrange sorts cells by place, and keeps the winner in each.
func arrange(cells []Cell) []Cell {
	ascending := true
	for i := 1; i < len(cells) && ascending; i++ {
		ascending = comparePlaces(&cells[i-1], &cells[i]) < 0
	}
	if ascending {
		return cells
	}
	slices.SortFunc(cells, func(a, b Cell) int { return comparePlaces(&a, &b) })
	kept := cells[:1]
	for i := 1; i < len(cells); i++ {
		if last := &kept[len(kept)-1]; comparePlaces(last, &cells[i]) != 0 {
			kept = append(kept, cells[i])
		} else if cells[i].beats(last) {
			*last = cells[i]
		}
	}
	return kept
}

func (m *Merger) merge(b []Cell) {
	a, merged := m.cells, m.spare[:0]
	for len(a) > 0 && len(b) > 0 {
		order := comparePlaces(&a[0], &b[0])
		if order < 0 || (order == 0 && a[0].beats(&b[0])) {
			merged = append(merged, a[0])
		} else {
			merged = append(merged, b[0])
		}
		if order <= 0 {
			a = a[1:]
		}
		if order >= 0 {
			b = b[1:]
		}
	}
	m.cells, m.spare = dropHidden(append(append(merged, a...), b...), Uncovered), m.cells
}

// dropHidden removes the cells at or below cover, the row's delete or their column's.
func dropHidden(cells []Cell, cover partition.Micros) []Cell {
	kept := 0
	clearedSlot, clearedAt := SlotDelete, Uncovered
	for i := range cells {
		c := &cells[i]
		if c.Timestamp <= cover || (c.Slot == clearedSlot && c.Timestamp <= clearedAt) {
			continue
		}
		if c.Slot == SlotDelete {
			cover = c.Timestamp
		} else if c.Dead && !c.Element {
			clearedSlot, clearedAt = c.Slot, c.Timestamp
		}
		if kept != i {
			cells[kept] = *c
		}
		kept++
	}
	return cells[:kept]
}

// Cover removes what the partition's intervals delete of the row with this key suffix.
func (m *Merger) Cover(intervals Cover, suffix []byte) {
	if len(intervals) > 0 {
		m.cells = dropHidden(m.cells, intervals.At(suffix, m.Settled).Timestamp)
	}
}

// Expire frees the values of the cells that have expired. No later read may be earlier than now.
func (m *Merger) Expire(now Seconds) {
	for i := range m.cells {
		if c := &m.cells[i]; c.Expires != 0 && c.Expires <= now {
			c.Value, c.Exact, c.Path = nil, nil, c.Order
		}
	}
}

// Purge forgets the deletes and expired cells whose grace has ended. The merger must hold every version of
// the row that was written before now, or what they hid would return.
func (m *Merger) Purge(now Seconds) {
	m.cells = slices.DeleteFunc(m.cells, func(c Cell) bool { return c.Purge != 0 && c.Purge <= now })
}

// DropColumns forgets the cells of some columns.
func (m *Merger) DropColumns(dropped func(schema.ColumnID) bool) {
	m.cells = slices.DeleteFunc(m.cells, func(c Cell) bool {
		return c.Slot >= firstColumnSlot && dropped(schema.ColumnID(c.Slot-firstColumnSlot))
	})
}

// Value returns the value of a single-cell column that has no TTL, or nil.
func (m *Merger) Value(slot Slot) []byte {
	for i := range m.cells {
		if m.cells[i].Slot == slot {
			return m.cells[i].Value
		}
	}
	return nil
}

// Newest returns the highest timestamp in the row, or Uncovered.
func (m *Merger) Newest() partition.Micros {
	newest := Uncovered
	for i := range m.cells {
		newest = max(newest, m.cells[i].Timestamp)
	}
	return newest
}

// Empty reports whether the row has no cells, live or dead.
func (m *Merger) Empty() bool { return len(m.cells) == 0 }

// Version encodes the row. The result is valid until the next call, and must not be loaded again.
func (m *Merger) Version() Version {
	v := encode(m.body[:0], m.cells, m.Settled)
	m.body = v.Body
	return v
}
