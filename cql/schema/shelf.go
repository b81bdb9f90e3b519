package schema

import (
	"cmp"
	"maps"
	"slices"

	"flotilla/cql/types"
)

// Shelved is a table that no name leads to, and whose rows the ranges keep for as long as the catalog has it.
// Package shelf puts tables here and takes them back.
type Shelved struct {
	Table  *Table      `json:"table"`
	Reason ShelfReason `json:"reason"`
	Micros int64       `json:"micros"`
	// The rest is what the table needs around it, and may be dropped meanwhile.
	Keyspace *Keyspace     `json:"keyspace,omitempty"`
	Types    []*types.Type `json:"types,omitempty"`
	Views    []*Table      `json:"views,omitempty"`
	// Grants holds roles with only their names, Created, and the grants that went with the table.
	Grants []*Role `json:"grants,omitempty"`
}

// ShelfReason says how a table came to be shelved.
type ShelfReason string

// The reasons. Only a table that is Restoring takes writes.
const (
	TableDropped    ShelfReason = "dropped"
	KeyspaceDropped ShelfReason = "keyspace dropped"
	Truncated       ShelfReason = "truncated"
	Replaced        ShelfReason = "replaced"
	Restoring       ShelfReason = "restoring"
)

// Shelved returns the shelved table with that id, or nil.
func (c *Catalog) Shelved(id TableID) *Shelved { return c.shelf[id] }

// Shelf returns the shelved tables, newest first.
func (c *Catalog) Shelf() []*Shelved {
	return slices.SortedFunc(maps.Values(c.shelf), func(a, b *Shelved) int {
		return cmp.Or(cmp.Compare(b.Micros, a.Micros), cmp.Compare(a.Table.ID, b.Table.ID))
	})
}

// WritableByID is TableByID, and also finds a table that is being restored.
func (c *Catalog) WritableByID(id TableID) *Table {
	if s := c.shelf[id]; s != nil && s.Reason == Restoring {
		return s.Table
	}
	return c.byID[id]
}

// WritableTables is Tables, followed by those that are being restored.
func (c *Catalog) WritableTables() []*Table {
	tables := c.Tables()
	for _, s := range c.Shelf() {
		if s.Reason == Restoring {
			tables = append(tables, s.Table)
		}
	}
	return tables
}

func (d *Delta) diffShelf(before, after *Catalog) {
	for _, s := range after.Shelf() {
		if before.shelf[s.Table.ID] != s {
			d.Shelved = append(d.Shelved, s)
		}
	}
	for _, s := range before.Shelf() {
		if after.shelf[s.Table.ID] == nil {
			d.Unshelved = append(d.Unshelved, s.Table.ID)
		}
	}
}

func (d *draft) applyShelf(delta *Delta) {
	if d.shelf = d.base.shelf; len(delta.Shelved)+len(delta.Unshelved) > 0 {
		d.shelf = writableCopy(d.shelf)
	}
	for _, s := range delta.Shelved {
		d.shelf[s.Table.ID] = s
	}
	for _, id := range delta.Unshelved {
		delete(d.shelf, id)
	}
}
