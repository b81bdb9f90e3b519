package schema

import (
	"errors"
	"fmt"
	"maps"
	"reflect"

	"flotilla/cql/types"
)

// ErrConflict means that a Delta was made from another version than the one it was applied to.
var ErrConflict = errors.New("the schema changed after the delta was made")

// Name names a table or a type.
type Name struct {
	Keyspace string `json:"keyspace"`
	Name     string `json:"name"`
}

// Delta turns the catalog at version From into the one at To. It holds only what differs, and is stored as JSON.
type Delta struct {
	From        Version `json:"from"`
	To          Version `json:"to"`
	LastTableID TableID `json:"last_table_id"`

	// These are created, or replace what has their name. A replaced keyspace keeps its tables and types.
	Keyspaces []*Keyspace   `json:"keyspaces,omitempty"`
	Types     []*types.Type `json:"types,omitempty"`
	Tables    []*Table      `json:"tables,omitempty"`
	Roles     []*Role       `json:"roles,omitempty"`
	Shelved   []*Shelved    `json:"shelved,omitempty"`

	// A dropped keyspace takes its tables and types with it.
	DroppedKeyspaces []string  `json:"dropped_keyspaces,omitempty"`
	DroppedTypes     []Name    `json:"dropped_types,omitempty"`
	DroppedTables    []Name    `json:"dropped_tables,omitempty"`
	DroppedRoles     []string  `json:"dropped_roles,omitempty"`
	Unshelved        []TableID `json:"unshelved,omitempty"`
}

// NewDelta starts the change that leads to the next version.
func (c *Catalog) NewDelta() *Delta {
	return &Delta{From: c.Version, To: c.Version + 1, LastTableID: c.LastTableID}
}

// PutTable adds a copy of table, at the delta's version. A table whose ID is zero gets a new one.
func (d *Delta) PutTable(table Table) {
	if table.ID == 0 {
		table.ID = d.LastTableID + 1
	}
	d.LastTableID = max(d.LastTableID, table.ID)
	table.Version = d.To
	d.Tables = append(d.Tables, NewTable(table))
}

// IsEmpty reports whether the delta creates, replaces and drops nothing.
func (d *Delta) IsEmpty() bool {
	return len(d.Keyspaces)+len(d.Types)+len(d.Tables)+len(d.Roles)+len(d.Shelved)+len(d.Unshelved)+
		len(d.DroppedKeyspaces)+len(d.DroppedTypes)+len(d.DroppedTables)+len(d.DroppedRoles) == 0
}

// Diff returns the Delta that turns before into after, a later version of it.
func Diff(before, after *Catalog) *Delta {
	delta := &Delta{From: before.Version, To: after.Version, LastTableID: after.LastTableID}
	for _, old := range before.Keyspaces() {
		if after.Keyspace(old.Name) == nil {
			delta.DroppedKeyspaces = append(delta.DroppedKeyspaces, old.Name)
		}
	}
	for _, keyspace := range after.Keyspaces() {
		if old := before.Keyspace(keyspace.Name); old != keyspace {
			delta.diffKeyspace(old, keyspace)
		}
	}
	delta.diffRoles(before, after)
	delta.diffShelf(before, after)
	return delta
}

func (d *Delta) diffKeyspace(before, after *Keyspace) {
	if before == nil || !before.SameSettings(after) {
		d.Keyspaces = append(d.Keyspaces, after)
	}
	for _, udt := range after.Types() {
		if !reflect.DeepEqual(before.Type(udt.Name), udt) {
			d.Types = append(d.Types, udt)
		}
	}
	for _, table := range after.Tables() {
		if old := before.Table(table.Name); old == nil || old.Version != table.Version {
			d.Tables = append(d.Tables, table)
		}
	}
	for _, udt := range before.Types() {
		if after.Type(udt.Name) == nil {
			d.DroppedTypes = append(d.DroppedTypes, Name{after.Name, udt.Name})
		}
	}
	for _, table := range before.Tables() {
		if after.Table(table.Name) == nil {
			d.DroppedTables = append(d.DroppedTables, Name{after.Name, table.Name})
		}
	}
}

// Apply returns the catalog that delta leads to. It shares with c every table that delta leaves alone.
func (c *Catalog) Apply(delta *Delta) (*Catalog, error) {
	if delta.From != c.Version {
		return nil, fmt.Errorf("%w: it is at version %d, not %d", ErrConflict, c.Version, delta.From)
	}
	next := draft{base: c, Catalog: &Catalog{
		Version:     delta.To,
		LastTableID: delta.LastTableID,
		keyspaces:   writableCopy(c.keyspaces),
		byID:        writableCopy(c.byID),
	}}
	for _, name := range delta.DroppedKeyspaces {
		for _, table := range next.Keyspace(name).Tables() {
			delete(next.byID, table.ID)
		}
		delete(next.keyspaces, name)
	}
	for _, settings := range delta.Keyspaces {
		next.putKeyspace(settings)
	}
	for _, name := range delta.DroppedTypes {
		delete(next.edit(name.Keyspace).types, name.Name)
	}
	for _, name := range delta.DroppedTables {
		next.dropTable(name.Keyspace, name.Name)
	}
	for _, udt := range delta.Types {
		next.edit(udt.Keyspace).types[udt.Name] = udt
	}
	for _, table := range delta.Tables {
		next.dropTable(table.Keyspace, table.Name)
		next.edit(table.Keyspace).tables[table.Name] = table
		next.byID[table.ID] = table
	}
	next.applyRoles(delta)
	next.applyShelf(delta)
	if next.err != nil {
		return nil, next.err
	}
	return next.Catalog, nil
}

// draft is a catalog that is not shared yet. It copies a keyspace of base when it first changes it.
type draft struct {
	*Catalog
	base *Catalog
	err  error
}

func (d *draft) putKeyspace(settings *Keyspace) {
	keyspace, contents := *settings, Keyspace{}
	if old := d.Keyspace(settings.Name); old != nil {
		contents = *old
	}
	keyspace.tables, keyspace.types = writableCopy(contents.tables), writableCopy(contents.types)
	d.keyspaces[keyspace.Name] = &keyspace
}

func (d *draft) edit(name string) *Keyspace {
	switch keyspace := d.Keyspace(name); keyspace {
	case nil:
		d.err = fmt.Errorf("the schema delta changes keyspace %q, which does not exist", name)
		d.putKeyspace(&Keyspace{Name: name})
	case d.base.Keyspace(name):
		d.putKeyspace(keyspace)
	}
	return d.Keyspace(name)
}

func (d *draft) dropTable(keyspace, name string) {
	if table := d.Table(keyspace, name); table != nil {
		delete(d.edit(keyspace).tables, name)
		delete(d.byID, table.ID)
	}
}

// writableCopy differs from maps.Clone in never returning nil.
func writableCopy[K comparable, V any](original map[K]V) map[K]V {
	if original == nil {
		return map[K]V{}
	}
	return maps.Clone(original)
}
