package ddl

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

var errMasks = cqlerr.Invalidf("Dynamic data masking is not supported: remove MASKED WITH")

func (c *change) createTable(s *syntax.CreateTable) error {
	if len(s.PrimaryKeys) != 1 {
		return cqlerr.Invalidf("Table %s has %d PRIMARY KEY declarations, and needs exactly one. For a key of several columns "+
			"write PRIMARY KEY (a, b)", s.Table.Name, len(s.PrimaryKeys))
	}
	keyspace, err := c.existingKeyspace(s.Table.Keyspace)
	if err != nil {
		return err
	}
	if keyspace.Table(s.Table.Name) != nil {
		if s.IfNotExists {
			return nil
		}
		return tableExists(keyspace.Table(s.Table.Name), "")
	}
	return c.addTable(keyspace, s)
}

// newTable returns a table or a view that has no columns yet.
func (c *change) newTable(keyspace *schema.Keyspace, name string, properties []syntax.Property) (schema.Table, error) {
	table := schema.Table{
		UUID:           c.NewUUID,
		Keyspace:       keyspace.Name,
		Name:           name,
		Replicas:       keyspace.Replicas,
		GCGraceSeconds: schema.DefaultGCGraceSeconds,
	}
	if err := checkTableName(name); err != nil {
		return table, err
	}
	err := c.setFirstOptions(&table, properties)
	return table, err
}

func (c *change) addTable(keyspace *schema.Keyspace, s *syntax.CreateTable) error {
	table, err := c.newTable(keyspace, s.Table.Name, s.Properties)
	if err != nil {
		return err
	}
	if table.Columns, err = c.declareColumns(keyspace.Name, s); err != nil {
		return err
	}
	if err := checkTable(schema.NewTable(table)); err != nil {
		return err
	}
	c.delta.PutTable(table)
	c.announce(schema.Created, schema.TargetTable, table.Keyspace, table.Name)
	return nil
}

func tableExists(table *schema.Table, detail string) error {
	return &cqlerr.Error{
		Code:     cqlerr.AlreadyExists,
		Message:  "Table " + table.String() + " already exists" + detail,
		Keyspace: table.Keyspace,
		Name:     table.Name,
	}
}

// setFirstOptions is setOptions with what only a new table has: an id, and defaults that depend on other options.
func (c *change) setFirstOptions(table *schema.Table, properties []syntax.Property) error {
	named := func(name string) func(syntax.Property) bool {
		return func(property syntax.Property) bool { return property.Name == name }
	}
	if i := slices.IndexFunc(properties, named("id")); i >= 0 {
		var err error
		if table.UUID, err = uuid.Parse(properties[i].Value); err != nil {
			return cqlerr.Configf("Invalid table id '%s': it must be a UUID", properties[i].Value)
		}
		for _, other := range c.catalog.Tables() {
			if other.UUID == table.UUID {
				return tableExists(other, " with the id "+table.UUID.String()+": leave WITH ID out")
			}
		}
		properties = slices.Delete(slices.Clone(properties), i, i+1)
	}
	if err := setOptions(table, properties); err != nil {
		return err
	}
	if table.Option("compaction").Map["class"] == leveledCompaction && !slices.ContainsFunc(properties, named("bloom_filter_fp_chance")) {
		return setOptions(table, []syntax.Property{{Name: "bloom_filter_fp_chance", Value: "0.1"}})
	}
	return nil
}

func (c *change) declareColumns(keyspace string, s *syntax.CreateTable) ([]*schema.Column, error) {
	columns := make([]*schema.Column, len(s.Columns))
	byName := make(map[string]*schema.Column, len(s.Columns))
	for i, definition := range s.Columns {
		if byName[definition.Name] != nil {
			return nil, cqlerr.Invalidf("Duplicate column '%s' declaration for table '%s'", definition.Name, s.Table.Name)
		}
		column, err := c.newColumn(keyspace, definition, schema.ColumnID(i))
		if err != nil {
			return nil, err
		}
		columns[i], byName[column.Name] = column, column
	}
	key := s.PrimaryKeys[0]
	if err := assignRole(byName, key.Partition, schema.PartitionKey); err != nil {
		return nil, err
	}
	if err := assignRole(byName, key.Clustering, schema.Clustering); err != nil {
		return nil, err
	}
	for i, ordering := range s.ClusteringOrder {
		if i >= len(key.Clustering) || ordering.Column != key.Clustering[i] {
			return nil, cqlerr.Invalidf("CLUSTERING ORDER BY cannot have %s at position %d: it must name the clustering columns (%s) "+
				"in their order, from the first", ordering.Column, i+1, strings.Join(key.Clustering, ", "))
		}
		byName[ordering.Column].Descending = ordering.Descending
	}
	return columns, nil
}

func (c *change) newColumn(keyspace string, definition syntax.ColumnDefinition, id schema.ColumnID) (*schema.Column, error) {
	if definition.Mask != nil {
		return nil, errMasks
	}
	if err := checkNameLength(definition.Name); err != nil {
		return nil, err
	}
	resolved, err := ResolveType(c.catalog, keyspace, definition.Type)
	if err != nil {
		return nil, err
	}
	column := &schema.Column{ID: id, Name: definition.Name, Type: resolved, Role: schema.Regular}
	if definition.Static {
		column.Role = schema.Static
	}
	return column, nil
}

func assignRole(columns map[string]*schema.Column, names []string, role schema.ColumnRole) error {
	for position, name := range names {
		column := columns[name]
		switch {
		case column == nil:
			return cqlerr.Invalidf("Unknown column '%s' referenced in PRIMARY KEY: declare it with a type", name)
		case column.IsPrimaryKey():
			return cqlerr.Invalidf("Duplicate column '%s' in PRIMARY KEY", name)
		case column.Role == schema.Static:
			return cqlerr.Invalidf("Static column '%s' cannot be part of the PRIMARY KEY", name)
		}
		column.Role, column.Position = role, position
	}
	return nil
}

// checkTable holds the rules that a table obeys however it came about: by CREATE, ALTER TABLE or ALTER TYPE.
func checkTable(table *schema.Table) error {
	columnTypes := make([]*types.Type, len(table.Columns))
	for i, column := range table.Columns {
		columnTypes[i] = column.Type
	}
	if err := checkTypeSize(columnTypes...); err != nil {
		return err
	}
	for _, column := range table.Columns {
		if err := checkColumn(table, column); err != nil {
			return err
		}
	}
	if table.IsCounter() && table.DefaultTTLSeconds > 0 {
		return cqlerr.Invalidf("Cannot set default_time_to_live on a table with counters: counters never expire")
	}
	return nil
}

func checkColumn(table *schema.Table, column *schema.Column) error {
	t := column.Type
	if column.IsPrimaryKey() {
		switch {
		case t.MultiCell() && t.IsCollection():
			return cqlerr.Invalidf("Invalid non-frozen collection type %s for PRIMARY KEY column '%s': write frozen<%[1]s>", t, column.Name)
		case t.MultiCell():
			return cqlerr.Invalidf("Invalid non-frozen user-defined type %s for PRIMARY KEY column '%s': write frozen<%[1]s>", t, column.Name)
		case t.Kind == types.KindCounter:
			return cqlerr.Invalidf("counter type is not supported for PRIMARY KEY column '%s'", column.Name)
		case t.UsesDuration():
			return cqlerr.Invalidf("duration type is not supported for PRIMARY KEY column '%s': durations have no order", column.Name)
		}
		return nil
	}
	switch {
	case t.Kind == types.KindUDT && t.MultiCell() && slices.ContainsFunc(t.Params, (*types.Type).MultiCell):
		return cqlerr.Invalidf("Non-frozen UDTs with nested non-frozen collections are not supported, as in column %s of %s: "+
			"freeze the column, or the collections in type %s", column.Name, table, t)
	case column.Role == schema.Static && len(table.Clustering) == 0:
		return cqlerr.Invalidf("Static columns are only useful (and thus allowed) if the table has at least one clustering column")
	case table.IsCounter() && t.Kind != types.KindCounter:
		return cqlerr.Invalidf("Cannot mix counter and non counter columns in the same table: move %s to another", column.Name)
	}
	return nil
}
