package ddl

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

func (c *change) createView(s *syntax.CreateView) error {
	keyspace, err := c.existingKeyspace(s.View.Keyspace)
	if err != nil {
		return err
	}
	if cmp.Or(s.Table.Keyspace, keyspace.Name) != keyspace.Name {
		return cqlerr.Invalidf("Cannot create a materialized view on a table in a different keyspace: put it in %s", s.Table.Keyspace)
	}
	base, namesake := keyspace.Table(s.Table.Name), keyspace.Table(s.View.Name)
	switch {
	case base == nil:
		return missing(syntax.TableObject, keyspace.Name, s.Table.Name, false)
	case base.IsView():
		return cqlerr.Invalidf("%s is a materialized view, and cannot have one: select from its table %s", base, c.catalog.Base(base))
	case namesake.IsView() && s.IfNotExists:
		return nil
	case namesake.IsView():
		return tableExists(namesake, "")
	case namesake != nil:
		return cqlerr.Invalidf("Cannot create materialized view %s: a table with the same name already exists", namesake)
	case base.IsCounter():
		return cqlerr.Invalidf("Materialized views are not supported on counter tables, and %s is one", base)
	case base.GCGraceSeconds == 0:
		return noGrace(base)
	}
	view, err := c.newTable(keyspace, s.View.Name, s.Properties)
	if err != nil {
		return err
	}
	view.View = &schema.View{Base: base.ID, AllColumns: s.Selectors == nil}
	if view.Columns, err = viewColumns(base, s); err != nil {
		return err
	}
	if err := checkView(schema.NewTable(view)); err != nil {
		return err
	}
	if err := c.restrictView(schema.NewTable(view), base, s.Where); err != nil {
		return err
	}
	c.delta.PutTable(view)
	c.announce(schema.Created, schema.TargetTable, view.Keyspace, view.Name)
	return nil
}

// noGrace is Cassandra's rule, kept so that a schema made here can be restored there.
func noGrace(table *schema.Table) error {
	return cqlerr.Invalidf("%s cannot have gc_grace_seconds of 0, as a materialized view and its table need a grace: use 1 or more", table)
}

func checkView(view *schema.Table) error {
	if view.DefaultTTLSeconds != 0 {
		return cqlerr.Invalidf("A materialized view cannot have a default_time_to_live: its rows expire with those of its table")
	}
	return checkTable(view)
}

func viewColumns(base *schema.Table, s *syntax.CreateView) ([]*schema.Column, error) {
	selected, err := selectedColumns(base, s.Selectors)
	if err != nil {
		return nil, err
	}
	var columns []*schema.Column
	byName := map[string]*schema.Column{}
	for _, column := range selected {
		if column.Role == schema.Static {
			return nil, cqlerr.Invalidf("Cannot include static column '%s' in a materialized view: select the others by name", column.Name)
		}
		if byName[column.Name] == nil {
			byName[column.Name] = &schema.Column{ID: column.ID, Name: column.Name, Type: column.Type, Role: schema.Regular}
			columns = append(columns, byName[column.Name])
		}
	}
	key := s.PrimaryKey
	for _, name := range slices.Concat(key.Partition, key.Clustering) {
		if byName[name] == nil {
			return nil, cqlerr.Invalidf("Unknown column '%s' referenced in PRIMARY KEY: the view must select it from %s", name, base)
		}
	}
	if err := cmp.Or(assignRole(byName, key.Partition, schema.PartitionKey), assignRole(byName, key.Clustering, schema.Clustering)); err != nil {
		return nil, err
	}
	ordered := func(o syntax.Ordering, name string) bool { return o.Column == name }
	if len(s.ClusteringOrder) > 0 && !slices.EqualFunc(s.ClusteringOrder, key.Clustering, ordered) {
		return nil, cqlerr.Invalidf("CLUSTERING ORDER BY of a materialized view must name all of its clustering columns (%s), in their order",
			strings.Join(key.Clustering, ", "))
	}
	for i, name := range key.Clustering {
		if byName[name].Descending = base.Column(name).Descending; len(s.ClusteringOrder) > 0 {
			byName[name].Descending = s.ClusteringOrder[i].Descending
		}
	}
	return columns, checkViewKey(base, byName)
}

func selectedColumns(base *schema.Table, selectors []syntax.Selector) ([]*schema.Column, error) {
	if selectors == nil {
		return base.Columns, nil
	}
	columns := make([]*schema.Column, len(selectors))
	for i, selector := range selectors {
		named, isColumn := selector.Expr.(*syntax.Column)
		switch {
		case selector.Alias != "":
			return nil, cqlerr.Invalidf("Cannot use aliases when defining a materialized view (got %s AS %s)", selector.Expr, selector.Alias)
		case !isColumn:
			return nil, cqlerr.Invalidf("Can only select columns by name when defining a materialized view (got %s)", selector.Expr)
		}
		if columns[i] = base.Column(named.Name); columns[i] == nil {
			return nil, base.UndefinedColumn(named.Name)
		}
	}
	return columns, nil
}

// checkViewKey ensures that each row of a view stands for one row of its table.
func checkViewKey(base *schema.Table, columns map[string]*schema.Column) error {
	var lacking, added []string
	for _, column := range base.Columns {
		switch inKey := columns[column.Name] != nil && columns[column.Name].IsPrimaryKey(); {
		case column.IsPrimaryKey() && !inKey:
			lacking = append(lacking, column.Name)
		case !column.IsPrimaryKey() && inKey:
			added = append(added, column.Name)
		}
	}
	switch {
	case len(lacking) > 0:
		return cqlerr.Invalidf("A materialized view's PRIMARY KEY must have all primary key columns of %s: add %s", base, strings.Join(lacking, ", "))
	case len(added) > 1:
		return cqlerr.Invalidf("Cannot include more than one non-primary key column in materialized view primary key (got %s)", strings.Join(added, ", "))
	}
	return nil
}

// restrictView checks a view's WHERE clause, and stores it in the view's definition.
func (c *change) restrictView(view, base *schema.Table, where []syntax.Relation) (err error) {
	var filters []syntax.Relation
	restricted := map[schema.ColumnID]bool{}
	for _, relation := range where {
		stored, err := storedRelation(base, relation)
		if err != nil {
			return err
		}
		for _, id := range stored.Columns {
			restricted[id] = true
		}
		view.View.Where = append(view.View.Where, stored)
		if relation.Op != syntax.IsNotNull {
			filters = append(filters, relation)
		} else if column := view.ColumnByID(stored.Columns[0]); column == nil || !column.IsPrimaryKey() {
			c.warn("%s IS NOT NULL has no effect, as the column is not in the view's PRIMARY KEY", relation.Left)
		}
	}
	for _, column := range view.Columns {
		if column.IsPrimaryKey() && !restricted[column.ID] {
			return cqlerr.Invalidf("Each PRIMARY KEY column of a materialized view must be restricted: add %s IS NOT NULL to its WHERE clause",
				types.QuoteName(column.Name))
		}
	}
	if len(filters) > 0 {
		view.View.Filter, err = c.ViewFilter(c.catalog, base, filters)
	}
	return err
}

func storedRelation(base *schema.Table, relation syntax.Relation) (schema.Relation, error) {
	stored := schema.Relation{Test: relation.Op.String()}
	if relation.Right != nil {
		stored.Test += " " + syntax.Text(relation.Right)
	}
	subjects := []syntax.Expr{relation.Left}
	if tuple, ok := relation.Left.(*syntax.Tuple); ok {
		subjects, stored.InTuple = tuple.Elements, true
	}
	for _, subject := range subjects {
		named, ok := subject.(*syntax.Column)
		if !ok {
			return stored, cqlerr.Invalidf("A materialized view cannot restrict %s: it filters by whole primary key columns", subject)
		}
		switch column := base.Column(named.Name); {
		case column == nil:
			return stored, base.UndefinedColumn(named.Name)
		case !column.IsPrimaryKey() && relation.Op != syntax.IsNotNull:
			return stored, cqlerr.Invalidf("Non-primary key columns can only be restricted with 'IS NOT NULL', and %s is not in the primary key of %s",
				column.Name, base)
		default:
			stored.Columns = append(stored.Columns, column.ID)
		}
	}
	return stored, nil
}

func (c *change) alterView(s *syntax.AlterView) error {
	keyspace, err := c.keyspaceName(s.View.Keyspace)
	if err != nil {
		return err
	}
	old := c.catalog.Table(keyspace, s.View.Name)
	if !old.IsView() {
		return missing(syntax.ViewObject, keyspace, s.View.Name, s.IfExists)
	}
	view := *old
	if err := alterOptions(&view, s.Properties); err != nil {
		return err
	}
	if view.GCGraceSeconds == 0 && old.GCGraceSeconds != 0 {
		return noGrace(old)
	}
	if err := checkView(&view); err != nil || reflect.DeepEqual(&view, old) {
		return err
	}
	c.delta.PutTable(view)
	c.announce(schema.Updated, schema.TargetTable, keyspace, view.Name)
	return nil
}

// alterViewsOf carries an ALTER TABLE over to the table's views, or refuses it for their sake.
func (c *change) alterViewsOf(old, base *schema.Table) error {
	for _, view := range c.catalog.Keyspace(old.Keyspace).Views(old) {
		if base.GCGraceSeconds == 0 {
			return noGrace(base)
		}
		for _, column := range old.Columns {
			if base.ColumnByID(column.ID) == nil {
				return cqlerr.Invalidf("Cannot drop column %s on base table %s with materialized views: drop %s first", column.Name, base, view.Name)
			}
		}
		altered := *view
		altered.Columns = nil
		for _, column := range base.Columns {
			if known := view.ColumnByID(column.ID); known != nil {
				renamed := *known
				renamed.Name = column.Name
				altered.Columns = append(altered.Columns, &renamed)
			} else if view.View.AllColumns && column.Role == schema.Regular {
				altered.Columns = append(altered.Columns, column)
			}
		}
		if !reflect.DeepEqual(schema.NewTable(altered), view) {
			c.delta.PutTable(altered)
		}
	}
	return nil
}

// checkDrop refuses a DROP TABLE that would take a view, or leave one without its table.
func (c *change) checkDrop(table *schema.Table) error {
	if table.IsView() {
		return cqlerr.Invalidf("Cannot use DROP TABLE on a materialized view: write DROP MATERIALIZED VIEW %s", table)
	}
	var names []string
	for _, view := range c.catalog.Keyspace(table.Keyspace).Views(table) {
		names = append(names, view.Name)
	}
	if len(names) > 0 {
		return cqlerr.Invalidf("Cannot drop table %s when materialized views still depend on it: drop %s first", table, strings.Join(names, ", "))
	}
	return nil
}

// truncateViews moves a table's views to new ids, as the table itself has been. There is nothing to build.
func (c *change) truncateViews(old *schema.Table, base schema.TableID) {
	for _, view := range c.catalog.Keyspace(old.Keyspace).Views(old) {
		emptied, definition := *view, *view.View
		definition.Base, definition.Built = base, true
		emptied.ID, emptied.View = 0, &definition
		c.delta.PutTable(emptied)
	}
}
