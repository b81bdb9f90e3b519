// Package schema describes keyspaces, tables, user-defined types and roles as immutable values. Package ddl
// derives one catalog from another, and node replicates the Delta between them.
package schema

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/uuid"
)

// Version counts the changes made to a cluster's schema.
type Version uint64

// Catalog is the whole schema at one version. It never changes once it is shared. The zero Catalog is empty.
type Catalog struct {
	Version Version
	// LastTableID is the highest id that any table has had. The first table gets 1.
	LastTableID TableID

	keyspaces map[string]*Keyspace
	byID      map[TableID]*Table
	roles     map[string]*Role
	shelf     map[TableID]*Shelved
}

// Empty returns the catalog of a new cluster.
func Empty() *Catalog { return &Catalog{} }

// Keyspace returns the keyspace with that name, or nil.
func (c *Catalog) Keyspace(name string) *Keyspace { return c.keyspaces[name] }

// Table returns the table with that name, or nil.
func (c *Catalog) Table(keyspace, name string) *Table { return c.keyspaces[keyspace].Table(name) }

// TableByID returns the table whose rows are stored under id, or nil.
func (c *Catalog) TableByID(id TableID) *Table { return c.byID[id] }

// Keyspaces returns the keyspaces, sorted by name.
func (c *Catalog) Keyspaces() []*Keyspace { return valuesByName(c.keyspaces) }

// Tables returns the tables of all keyspaces, sorted by id.
func (c *Catalog) Tables() []*Table {
	return slices.SortedFunc(maps.Values(c.byID), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

// UUID returns the schema_version that drivers compare between nodes. One log orders all changes, so equal
// versions mean equal schemas.
func (c *Catalog) UUID() uuid.UUID {
	return uuid.NewMD5(uuid.Nil, binary.BigEndian.AppendUint64(nil, uint64(c.Version)))
}

// MarshalJSON encodes the catalog as the Delta that makes it from an empty one.
func (c *Catalog) MarshalJSON() ([]byte, error) { return json.Marshal(Diff(Empty(), c)) }

// UnmarshalJSON reverses MarshalJSON.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var delta Delta
	if err := json.Unmarshal(data, &delta); err != nil {
		return err
	}
	decoded, err := Empty().Apply(&delta)
	if err != nil {
		return err
	}
	*c = *decoded
	return nil
}
