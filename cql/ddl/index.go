package ddl

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Every flush and merge of a table does some work for each of its indexes.
const maxIndexesPerTable = 100

func (c *change) createIndex(s *syntax.CreateIndex) error {
	index := &schema.Index{Name: s.Index}
	if err := readIndexKind(index, s); err != nil {
		return err
	}
	keyspace, err := c.existingKeyspace(s.Table.Keyspace)
	if err != nil {
		return err
	}
	table := keyspace.Table(s.Table.Name)
	if table == nil {
		return missing(syntax.TableObject, keyspace.Name, s.Table.Name, false)
	}
	if table.IsView() {
		return cqlerr.Invalidf("Secondary indexes on materialized views aren't supported: index its table %s", c.catalog.Base(table))
	}
	if _, taken := keyspace.Index(s.Index); taken != nil {
		if s.IfNotExists {
			return nil
		}
		return cqlerr.Invalidf("Index '%s' already exists", s.Index)
	}
	column, err := aimIndex(index, table, s.Targets)
	if err != nil {
		return err
	}
	if index.Name == "" {
		index.Name = freeIndexName(keyspace, table, column)
	}
	if !wordCharacters.MatchString(index.Name) || len(s.Index) > maxTableNameBytes {
		return cqlerr.Configf("Index name %.300q is not valid: use 1 to %d letters, digits and underscores", index.Name, maxTableNameBytes)
	}
	if index.IsStorageAttached() {
		if err := readIndexOptions(index, column); err != nil {
			return err
		}
	}
	return c.addIndex(*table, index, s.IfNotExists)
}

func (c *change) addIndex(table schema.Table, index *schema.Index, ifNotExists bool) error {
	for _, other := range table.Indexes {
		switch {
		case other.Column != index.Column || other.Part != index.Part || other.IsStorageAttached() != index.IsStorageAttached():
		case other.Folding != index.Folding || other.Similarity != index.Similarity:
			return cqlerr.Invalidf("Index %s already covers %s, with other options: drop it first", other.Name, other.Target(&table))
		case ifNotExists:
			return nil
		default:
			return cqlerr.Invalidf("Index %s is a duplicate of existing index %s", index.Name, other.Name)
		}
	}
	if len(table.Indexes) >= maxIndexesPerTable {
		return cqlerr.Invalidf("Table %s has %d indexes, which is the limit: drop one first", &table, maxIndexesPerTable)
	}
	table.Indexes = append(slices.Clip(table.Indexes), index)
	c.delta.PutTable(table)
	c.announce(schema.Updated, schema.TargetTable, table.Keyspace, table.Name)
	return nil
}

// aimIndex sets the column and the part that an index covers.
func aimIndex(index *schema.Index, table *schema.Table, targets []syntax.IndexTarget) (*schema.Column, error) {
	switch {
	case table.IsCounter():
		return nil, cqlerr.Invalidf("Secondary indexes on counter tables aren't supported, and %s is one", table)
	case len(targets) != 1:
		return nil, cqlerr.Invalidf("An index covers one column, not %d: create one for each", len(targets))
	}
	column := table.Column(targets[0].Column)
	switch {
	case column == nil:
		return nil, table.UndefinedColumn(targets[0].Column)
	case column.Type.UsesDuration():
		return nil, cqlerr.Invalidf("Cannot index column %s of type %s: durations have no order", column.Name, column.Type)
	case column.Role == schema.PartitionKey && len(table.PartitionKey) == 1:
		return nil, cqlerr.Invalidf("Cannot index %s, the only partition key column: queries on it need no index", column.Name)
	case column.Type.Kind == types.KindUDT && column.Type.MultiCell():
		return nil, cqlerr.Invalidf("Cannot create index on non-frozen UDT column %s: only a frozen one has a single value", column.Name)
	}
	var err error
	index.Column = column.ID
	index.Part, err = indexedPart(column, targets[0].Part)
	return column, err
}

func indexedPart(column *schema.Column, written string) (schema.IndexPart, error) {
	name := types.QuoteName(column.Name)
	switch t := column.Type; {
	case t.IsCollection() && t.Frozen && written != "full":
		return 0, cqlerr.Invalidf("Column %s is a frozen collection, which is indexed whole: write full(%[1]s)", name)
	case t.IsCollection() && t.Frozen, !t.IsCollection() && written == "":
		return schema.WholeValue, nil
	case written == "full":
		return 0, cqlerr.Invalidf("full() indexes can only be created on frozen collections, and %s is of type %s", name, t)
	case !t.IsCollection():
		return 0, cqlerr.Invalidf("Cannot create %s() index on %s, which is no collection: name the column alone", written, name)
	case written == "" || written == "values":
		return schema.Elements, nil
	case t.Kind != types.KindMap:
		return 0, cqlerr.Invalidf("Cannot create index on %s of column %s with non-map type %s", written, name, t)
	case written == "keys":
		return schema.MapKeys, nil
	}
	return schema.MapEntries, nil
}

var otherCharacters = regexp.MustCompile(`\W`)

// freeIndexName names an index as Cassandra does, since scripts drop it by that name.
func freeIndexName(keyspace *schema.Keyspace, table *schema.Table, column *schema.Column) string {
	base := otherCharacters.ReplaceAllString(table.Name+"_"+column.Name+"_idx", "")
	for name, n := base, 1; ; name, n = base+"_"+strconv.Itoa(n), n+1 {
		if _, taken := keyspace.Index(name); taken == nil {
			return name
		}
	}
}

func (c *change) dropIndex(name schema.Name, ifExists bool) error {
	table, index := c.catalog.Keyspace(name.Keyspace).Index(name.Name)
	if index == nil {
		return missing(syntax.IndexObject, name.Keyspace, name.Name, ifExists)
	}
	changed := *table
	changed.Indexes = slices.DeleteFunc(slices.Clone(table.Indexes), func(other *schema.Index) bool { return other == index })
	c.delta.PutTable(changed)
	c.announce(schema.Updated, schema.TargetTable, table.Keyspace, table.Name)
	return nil
}

// checkUnindexed refuses to drop or rename a column that an index covers.
func checkUnindexed(table *schema.Table, column *schema.Column, action string) error {
	var names []string
	for _, index := range table.Indexes {
		if index.Column == column.ID {
			names = append(names, index.Name)
		}
	}
	if names == nil {
		return nil
	}
	return cqlerr.Invalidf("Cannot %s column %s because it has dependent secondary indexes (%s): drop them first",
		action, column.Name, strings.Join(names, ", "))
}
