package schema

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
)

// TableID names a table's rows in storage. It is never reused, and TRUNCATE gives the table a new one.
type TableID uint32

// FirstSystemTableID begins the ids of system tables, which are in no replicated catalog and have no stored rows.
const FirstSystemTableID TableID = 1 << 31

// ColumnID names a column's cells within its table. It is never reused, so a dropped column stays dropped.
type ColumnID uint32

// ColumnRole is the part that a column plays in its table.
type ColumnRole uint8

// The roles of a column.
const (
	PartitionKey ColumnRole = iota
	Clustering
	Static
	Regular
)

// String returns the role as system_schema.columns names it.
func (r ColumnRole) String() string {
	return [...]string{"partition_key", "clustering", "static", "regular"}[r]
}

// Column is one column of a table.
type Column struct {
	ID   ColumnID    `json:"id"`
	Name string      `json:"name"`
	Type *types.Type `json:"type"`
	Role ColumnRole  `json:"role"`
	// Position counts from zero within the partition key or the clustering columns.
	Position   int  `json:"position,omitempty"`
	Descending bool `json:"descending,omitempty"`
}

// IsPrimaryKey reports whether c is in the partition key or is a clustering column.
func (c *Column) IsPrimaryKey() bool { return c.Role <= Clustering }

// DroppedColumn remembers a column that ALTER TABLE removed. Its cells go by id, so this serves DESCRIBE and
// Cassandra's rules for using the name again.
type DroppedColumn struct {
	Name          string      `json:"name"`
	Type          *types.Type `json:"type"`
	Role          ColumnRole  `json:"role"`
	DroppedMicros int64       `json:"dropped_micros"`
}

// Table describes one table. Make it with NewTable. It never changes once it is in a Catalog.
type Table struct {
	ID TableID `json:"id"`
	// UUID is the id that clients see. Unlike ID, it outlives TRUNCATE.
	UUID uuid.UUID `json:"uuid"`
	// Version is that of the catalog in which the table, a type it uses or Replicas last changed.
	Version  Version `json:"version"`
	Keyspace string  `json:"keyspace"`
	Name     string  `json:"name"`
	// Columns are in the order of SELECT *: partition key, clustering, then static and regular by name.
	Columns []*Column `json:"columns"`
	// NextColumnID is above the id of every column that the table has ever had.
	NextColumnID ColumnID `json:"next_column_id"`
	// Dropped is sorted by name.
	Dropped []DroppedColumn `json:"dropped,omitempty"`
	// Replicas is the number of copies that the keyspace declares.
	Replicas          int   `json:"replicas"`
	DefaultTTLSeconds int32 `json:"default_ttl_seconds,omitempty"`
	GCGraceSeconds    int32 `json:"gc_grace_seconds"`
	// Options holds the other options that were set. They change no behaviour: read them with Option.
	Options map[string]OptionValue `json:"options,omitempty"`
	// Indexes are in the order of their creation.
	Indexes []*Index `json:"indexes,omitempty"`
	// View is set in a materialized view.
	View *View `json:"view,omitempty"`

	// Derived from Columns.
	PartitionKey []*Column `json:"-"`
	Clustering   []*Column `json:"-"`
	Static       []*Column `json:"-"`
	Regular      []*Column `json:"-"`
	byName       map[string]*Column
	byID         []*Column
	counter      bool
}

// NewTable returns a copy of t with its columns put in order and its derived fields filled in. The caller
// gives each column its id and position.
func NewTable(t Table) *Table {
	t.Columns = slices.SortedFunc(slices.Values(t.Columns), func(a, b *Column) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Position, b.Position), cmp.Compare(a.Name, b.Name))
	})
	var byRole [Regular + 1][]*Column
	t.counter = slices.ContainsFunc(t.Dropped, func(d DroppedColumn) bool { return d.Type.Kind == types.KindCounter })
	for _, column := range t.Columns {
		byRole[column.Role] = append(byRole[column.Role], column)
		t.NextColumnID = max(t.NextColumnID, column.ID+1)
		t.counter = t.counter || column.Type.Kind == types.KindCounter
	}
	// Clipped, so that a caller's append never writes into a shared array.
	t.Columns = slices.Clip(t.Columns)
	t.PartitionKey, t.Clustering = slices.Clip(byRole[PartitionKey]), slices.Clip(byRole[Clustering])
	t.Static, t.Regular = slices.Clip(byRole[Static]), slices.Clip(byRole[Regular])

	t.byName = make(map[string]*Column, len(t.Columns))
	t.byID = make([]*Column, t.NextColumnID)
	for _, column := range t.Columns {
		t.byName[column.Name] = column
		t.byID[column.ID] = column
	}
	return &t
}

// Column returns the column with that name, or nil.
func (t *Table) Column(name string) *Column { return t.byName[name] }

// FindColumn is Column for a name that a client gave, and refuses an unknown one as Invalid.
func (t *Table) FindColumn(name string) (*Column, error) {
	if column := t.byName[name]; column != nil {
		return column, nil
	}
	return nil, t.UndefinedColumn(name)
}

// UndefinedColumn is FindColumn's error. It opens with Cassandra's words, which clients match.
func (t *Table) UndefinedColumn(name string) error {
	return cqlerr.Invalidf("Undefined column name %s in table %s", types.QuoteName(name), t)
}

// ColumnByID returns the column with that id, or nil if it was dropped or never existed.
func (t *Table) ColumnByID(id ColumnID) *Column {
	if int(id) >= len(t.byID) {
		return nil
	}
	return t.byID[id]
}

// HasStatics reports whether the table has a static column.
func (t *Table) HasStatics() bool { return len(t.Static) > 0 }

// IsCounter reports whether the table's columns outside the primary key are counters.
func (t *Table) IsCounter() bool { return t.counter }

// IsSystem reports whether the table's rows are computed by the frontend instead of stored.
func (t *Table) IsSystem() bool { return t.ID >= FirstSystemTableID }

// String returns keyspace.name, for messages.
func (t *Table) String() string { return t.Keyspace + "." + t.Name }

// UnmarshalJSON restores the derived fields too.
func (t *Table) UnmarshalJSON(data []byte) error {
	type storedFields Table
	var stored storedFields
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*t = *NewTable(Table(stored))
	return nil
}
