package ddl

import (
	"reflect"
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

func (c *change) alterTable(s *syntax.AlterTable) error {
	keyspace, err := c.keyspaceName(s.Table.Keyspace)
	if err != nil {
		return err
	}
	old := c.catalog.Table(keyspace, s.Table.Name)
	if old == nil {
		return missing(syntax.TableObject, keyspace, s.Table.Name, s.IfExists)
	}
	if old.IsView() {
		return cqlerr.Invalidf("Cannot use ALTER TABLE on a materialized view: write ALTER MATERIALIZED VIEW %s", old)
	}
	edit := newTableEdit(old)
	switch s.Action {
	case syntax.AddColumns:
		err = c.addColumns(edit, s)
	case syntax.DropColumns:
		err = c.dropColumns(edit, s)
	case syntax.RenameColumns:
		err = renameColumns(edit, s)
	case syntax.SetProperties:
		err = alterOptions(&edit.Table, s.Properties)
	case syntax.ChangeType:
		err = cqlerr.Invalidf("Altering column types is no longer supported: add a column of the new type, and copy the values")
	case syntax.ChangeMask:
		err = errMasks
	}
	if err != nil {
		return err
	}
	table := edit.finish()
	if err := checkTable(table); err != nil || reflect.DeepEqual(table, old) {
		return err
	}
	c.delta.PutTable(*table)
	c.announce(schema.Updated, schema.TargetTable, keyspace, table.Name)
	return c.alterViewsOf(old, table)
}

func alterOptions(table *schema.Table, properties []syntax.Property) error {
	if slices.ContainsFunc(properties, func(p syntax.Property) bool { return p.Name == "id" }) {
		return cqlerr.Configf("Cannot alter table id: it is set once, by CREATE TABLE")
	}
	return setOptions(table, properties)
}

// tableEdit is a table in the middle of a statement, whose later clauses see the effect of earlier ones.
type tableEdit struct {
	schema.Table
	columns map[string]*schema.Column
	dropped map[string]schema.DroppedColumn
}

func newTableEdit(table *schema.Table) *tableEdit {
	edit := &tableEdit{*table, map[string]*schema.Column{}, map[string]schema.DroppedColumn{}}
	for _, column := range table.Columns {
		edit.columns[column.Name] = column
	}
	for _, column := range table.Dropped {
		edit.dropped[column.Name] = column
	}
	return edit
}

func (e *tableEdit) finish() *schema.Table {
	e.Columns, e.Dropped = nil, nil
	for _, column := range e.columns {
		e.Columns = append(e.Columns, column)
	}
	for _, column := range e.dropped {
		e.Dropped = append(e.Dropped, column)
	}
	slices.SortFunc(e.Dropped, func(a, b schema.DroppedColumn) int { return strings.Compare(a.Name, b.Name) })
	return schema.NewTable(e.Table)
}

func (c *change) addColumns(edit *tableEdit, s *syntax.AlterTable) error {
	for _, definition := range s.Columns {
		column, err := c.newColumn(edit.Keyspace, definition, edit.NextColumnID)
		switch {
		case err != nil:
			return err
		case edit.columns[column.Name] != nil && s.Lenient:
			continue
		case edit.columns[column.Name] != nil:
			return cqlerr.Invalidf("Column with name '%s' already exists", column.Name)
		}
		if dropped, ok := edit.dropped[column.Name]; ok {
			if err := checkReuse(dropped, column); err != nil {
				return err
			}
		}
		if edit.IsCounter() != (column.Type.Kind == types.KindCounter) {
			return cqlerr.Configf("Cannot add %s of type %s to %s: a table cannot mix counter and non counter columns",
				column.Name, column.Type, &edit.Table)
		}
		edit.columns[column.Name] = column
		edit.NextColumnID++
	}
	return nil
}

func (c *change) dropColumns(edit *tableEdit, s *syntax.AlterTable) error {
	droppedMicros := c.NowMicros
	if s.Timestamp != nil {
		droppedMicros = *s.Timestamp
	}
	for _, named := range s.Columns {
		column := edit.columns[named.Name]
		switch {
		case column == nil && s.Lenient:
			continue
		case column == nil:
			return edit.UndefinedColumn(named.Name)
		case column.IsPrimaryKey():
			return cqlerr.Invalidf("Cannot drop PRIMARY KEY column %s", column.Name)
		case column.Type.Kind == types.KindUDT && column.Type.MultiCell():
			return cqlerr.Invalidf("Cannot drop non-frozen column %s of user type %s", column.Name, column.Type)
		}
		if err := checkUnindexed(&edit.Table, column, "drop"); err != nil {
			return err
		}
		delete(edit.columns, column.Name)
		edit.dropped[column.Name] = schema.DroppedColumn{
			Name: column.Name, Type: withoutUDTs(column.Type), Role: column.Role, DroppedMicros: droppedMicros,
		}
	}
	return nil
}

func renameColumns(edit *tableEdit, s *syntax.AlterTable) error {
	for _, rename := range s.Renames {
		column := edit.columns[rename.From]
		switch {
		case column == nil && s.Lenient:
			continue
		case column == nil:
			return edit.UndefinedColumn(rename.From)
		case !column.IsPrimaryKey():
			return cqlerr.Invalidf("Cannot rename non PRIMARY KEY column %s: add a column, and copy the values", rename.From)
		case edit.columns[rename.To] != nil:
			return cqlerr.Invalidf("Cannot rename column %s to %s in table %s: a column of that name already exists",
				rename.From, rename.To, &edit.Table)
		}
		if err := checkNameLength(rename.To); err != nil {
			return err
		}
		if err := checkUnindexed(&edit.Table, column, "rename"); err != nil {
			return err
		}
		renamed := *column
		renamed.Name = rename.To
		delete(edit.columns, rename.From)
		delete(edit.dropped, rename.To) // DESCRIBE WITH INTERNALS would otherwise try to drop a key column.
		edit.columns[rename.To] = &renamed
	}
	return nil
}
