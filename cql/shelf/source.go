package shelf

import (
	"maps"
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// A source is a catalog of just what is to be backed up or brought back. This file makes them.

// Stored returns the tables of a source whose rows are copied. Those of views are derived again.
func Stored(source *schema.Catalog) []*schema.Table {
	return slices.DeleteFunc(source.Tables(), (*schema.Table).IsView)
}

// Select returns the source that has the named keyspaces and tables, each as KEYSPACE or KEYSPACE.TABLE, with their
// types and views. No names stand for all that users made, and only then are roles included.
func Select(catalog *schema.Catalog, names []string, roles bool) (*schema.Catalog, error) {
	delta := new(schema.Delta)
	if len(names) == 0 {
		if roles {
			delta.Roles = catalog.Roles()
		}
		for _, keyspace := range catalog.Keyspaces() {
			if !schema.IsSystemKeyspace(keyspace.Name) {
				names = append(names, keyspace.Name)
			}
		}
	}
	for _, name := range names {
		keyspaceName, tableName, isTable := strings.Cut(name, ".")
		keyspace := catalog.Keyspace(keyspaceName)
		switch table := keyspace.Table(tableName); {
		case keyspace == nil || schema.IsSystemKeyspace(keyspaceName):
			return nil, cqlerr.Invalidf("there is no keyspace %q: write KEYSPACE or KEYSPACE.TABLE, in the case that DESCRIBE shows", keyspaceName)
		case !isTable:
			delta.Types, delta.Tables = append(delta.Types, keyspace.Types()...), append(delta.Tables, keyspace.Tables()...)
		case table == nil:
			return nil, cqlerr.Invalidf("there is no table %q in keyspace %s", tableName, keyspaceName)
		case table.IsView():
			return nil, cqlerr.Invalidf("%s is a view, which goes with its table: name %s", table, catalog.Base(table))
		default:
			delta.Types, delta.Tables = append(delta.Types, typesOf(keyspace, table)...), append(delta.Tables, table)
			delta.Tables = append(delta.Tables, keyspace.Views(table)...)
		}
		delta.Keyspaces = append(delta.Keyspaces, keyspace)
	}
	return schema.Empty().Apply(delta)
}

// Recall returns the source that has some dropped tables, and the ids that they keep.
func Recall(catalog *schema.Catalog, dropped []schema.TableID) (*schema.Catalog, IDs, error) {
	delta, ids, roles := new(schema.Delta), IDs{}, map[string]*schema.Role{}
	for _, id := range dropped {
		s := catalog.Shelved(id)
		switch {
		case s == nil:
			return nil, nil, cqlerr.Invalidf("no dropped table has the id %d: `flotilla undrop` lists them", id)
		case s.Reason == schema.Restoring:
			return nil, nil, cqlerr.Invalidf("%s is a restore that has not finished: run the restore again", s.Table)
		case slices.ContainsFunc(delta.Tables, func(t *schema.Table) bool { return t.String() == s.Table.String() }):
			return nil, nil, cqlerr.Invalidf("two of the tables are named %s: undrop one at a time", s.Table)
		}
		ids[id] = id
		delta.Keyspaces, delta.Types = append(delta.Keyspaces, s.Keyspace), append(delta.Types, s.Types...)
		delta.Tables = append(append(delta.Tables, s.Table), s.Views...)
		for _, held := range s.Grants {
			if role := catalog.Role(held.Name); role == nil || role.Created != held.Created {
				continue
			}
			if roles[held.Name] == nil {
				roles[held.Name] = held.Clone()
			}
			maps.Copy(roles[held.Name].Grants, held.Grants)
		}
	}
	delta.Roles = slices.Collect(maps.Values(roles))
	source, err := schema.Empty().Apply(delta)
	return source, ids, err
}

// Rename moves a source's one keyspace or one table to a name: KEYSPACE or KEYSPACE.TABLE. Roles stay behind.
func Rename(source *schema.Catalog, as string) (*schema.Catalog, error) {
	keyspaceName, tableName, isTable := strings.Cut(as, ".")
	switch {
	case as == "":
		return source, nil
	case len(source.Keyspaces()) != 1 || isTable && len(Stored(source)) != 1:
		return nil, cqlerr.Invalidf("--as %s renames one keyspace or one table: name just that one", as)
	}
	if err := ddl.CheckNames(keyspaceName, tableName, isTable); err != nil {
		return nil, err
	}
	old := source.Keyspaces()[0]
	keyspace := settingsOf(old)
	keyspace.Name = keyspaceName
	delta := &schema.Delta{Keyspaces: []*schema.Keyspace{keyspace}}
	move := func(t *types.Type) *types.Type { return movedType(t, keyspaceName) }
	for _, udt := range old.Types() {
		delta.Types = append(delta.Types, move(udt))
	}
	for _, table := range old.Tables() {
		moved := retyped(table, move)
		if moved.Keyspace = keyspaceName; isTable && !table.IsView() {
			moved.Name = tableName
		} else if isTable && table.Name == tableName {
			return nil, cqlerr.Invalidf("%s is the name of one of the table's views: choose another", tableName)
		}
		delta.Tables = append(delta.Tables, schema.NewTable(moved))
	}
	return schema.Empty().Apply(delta)
}

func movedType(t *types.Type, keyspace string) *types.Type {
	moved := *t
	if moved.Params = nil; t.Kind == types.KindUDT {
		moved.Keyspace = keyspace
	}
	for _, param := range t.Params {
		moved.Params = append(moved.Params, movedType(param, keyspace))
	}
	return &moved
}

// retyped returns a copy of a table with the types of its columns changed.
func retyped(table *schema.Table, change func(*types.Type) *types.Type) schema.Table {
	changed := *table
	changed.Columns, changed.Dropped = nil, slices.Clone(table.Dropped)
	for _, column := range table.Columns {
		copied := *column
		copied.Type = change(column.Type)
		changed.Columns = append(changed.Columns, &copied)
	}
	for i, dropped := range changed.Dropped {
		changed.Dropped[i].Type = change(dropped.Type)
	}
	return changed
}

// settingsOf returns a keyspace without its tables and types.
func settingsOf(k *schema.Keyspace) *schema.Keyspace {
	return &schema.Keyspace{Name: k.Name, Replication: k.Replication, Replicas: k.Replicas, DurableWrites: k.DurableWrites}
}

func typesOf(keyspace *schema.Keyspace, table *schema.Table) []*types.Type {
	return slices.DeleteFunc(keyspace.Types(), func(udt *types.Type) bool { return !uses(table.Columns, udt) })
}

func uses(columns []*schema.Column, udt *types.Type) bool {
	return slices.ContainsFunc(columns, func(c *schema.Column) bool { return c.Type.UsesUDT(udt.Keyspace, udt.Name) })
}
