package system

import (
	"fmt"
	"slices"
	"strings"

	"flotilla/cql/schema"
	"flotilla/cql/types"
)

const columnsDefinition = `columns (
	keyspace_name text, table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text,
	position int, type text, PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'the columns of each table'`

// Cassandra no longer has the two read repair options, but drivers still select them by name.
var optionColumns = func() string {
	var declarations strings.Builder
	declarations.WriteString("id uuid, dclocal_read_repair_chance double, read_repair_chance double")
	for _, option := range schema.TableOptions {
		declarations.WriteString(", " + option.Name + " " + option.Type.String())
	}
	return declarations.String()
}()

var schemaKeyspace = keyspaceDefinition{name: "system_schema", tables: []tableDefinition{
	{`keyspaces (
		keyspace_name text PRIMARY KEY, durable_writes boolean, replication frozen<map<text, text>>
	) WITH comment = 'the keyspaces'`, func(v *view) []section { return perKeyspace(v.keyspaces(false)) }},
	{`tables (
		keyspace_name text, table_name text, flags frozen<set<text>>, ` + optionColumns + `,
		PRIMARY KEY (keyspace_name, table_name)
	) WITH comment = 'the tables and their options'`, func(v *view) []section { return perTable(v.keyspaces(false), tableRows) }},
	{columnsDefinition, func(v *view) []section { return perTable(v.keyspaces(false), columnRows) }},
	{`dropped_columns (
		keyspace_name text, table_name text, column_name text, dropped_time timestamp, kind text, type text,
		PRIMARY KEY (keyspace_name, table_name, column_name)
	) WITH comment = 'the columns that were dropped'`, func(v *view) []section { return perTable(v.keyspaces(false), droppedRows) }},
	{`types (
		keyspace_name text, type_name text, field_names frozen<list<text>>, field_types frozen<list<text>>,
		PRIMARY KEY (keyspace_name, type_name)
	) WITH comment = 'the user-defined types'`, userTypes},
	{`indexes (
		keyspace_name text, table_name text, index_name text, kind text, options frozen<map<text, text>>,
		PRIMARY KEY (keyspace_name, table_name, index_name)
	) WITH comment = 'the secondary indexes'`, func(v *view) []section { return perTable(v.keyspaces(false), indexRows) }},
	{`views (
		keyspace_name text, view_name text, base_table_id uuid, base_table_name text, include_all_columns boolean,
		where_clause text, ` + optionColumns + `, PRIMARY KEY (keyspace_name, view_name)
	) WITH comment = 'the materialized views'`, materializedViews},
	{`functions (
		keyspace_name text, function_name text, argument_types frozen<list<text>>, argument_names frozen<list<text>>,
		body text, called_on_null_input boolean, language text, return_type text,
		PRIMARY KEY (keyspace_name, function_name, argument_types)
	) WITH comment = 'empty: there are no user-defined functions'`, nil},
	{`aggregates (
		keyspace_name text, aggregate_name text, argument_types frozen<list<text>>, final_func text, initcond text,
		return_type text, state_func text, state_type text, PRIMARY KEY (keyspace_name, aggregate_name, argument_types)
	) WITH comment = 'empty: there are no user-defined aggregates'`, nil},
	{`triggers (
		keyspace_name text, table_name text, trigger_name text, options frozen<map<text, text>>,
		PRIMARY KEY (keyspace_name, table_name, trigger_name)
	) WITH comment = 'empty: there are no triggers'`, nil},
	{`column_masks (
		keyspace_name text, table_name text, column_name text, function_argument_nulls frozen<list<boolean>>,
		function_argument_types frozen<list<text>>, function_argument_values frozen<list<text>>, function_keyspace text,
		function_name text, PRIMARY KEY (keyspace_name, table_name, column_name)
	) WITH comment = 'empty: there are no masks'`, nil},
}}

var virtualSchemaKeyspace = keyspaceDefinition{name: "system_virtual_schema", virtual: true, tables: []tableDefinition{
	{`keyspaces (
		keyspace_name text PRIMARY KEY
	) WITH comment = 'the virtual keyspaces'`, func(v *view) []section { return perKeyspace(v.keyspaces(true)) }},
	{`tables (
		keyspace_name text, table_name text, comment text, PRIMARY KEY (keyspace_name, table_name)
	) WITH comment = 'the virtual tables'`, func(v *view) []section { return perTable(v.keyspaces(true), tableRows) }},
	{columnsDefinition, func(v *view) []section { return perTable(v.keyspaces(true), columnRows) }},
}}

// keyspaces returns the wanted keyspaces that are virtual, or those that are not.
func (v *view) keyspaces(virtual bool) []*schema.Keyspace {
	all := append(v.keyspacesOf(v.stored), v.keyspacesOf(v.computed)...)
	return slices.DeleteFunc(all, func(keyspace *schema.Keyspace) bool { return keyspace.Virtual != virtual })
}

// keyspacesOf returns the wanted keyspaces of a catalog, for a table whose partition key is a keyspace's name.
func (v *view) keyspacesOf(catalog *schema.Catalog) []*schema.Keyspace {
	if v.key == nil {
		return catalog.Keyspaces()
	}
	if keyspace := catalog.Keyspace(string(v.key)); keyspace != nil {
		return []*schema.Keyspace{keyspace}
	}
	return nil
}

func perKeyspace(keyspaces []*schema.Keyspace) []section {
	sections := make([]section, len(keyspaces))
	for i, keyspace := range keyspaces {
		sections[i] = oneRow(row{
			"durable_writes": types.EncodeBoolean(keyspace.DurableWrites),
			"replication":    textMap(keyspace.Replication),
		}, text(keyspace.Name))
	}
	return sections
}

func perTable(keyspaces []*schema.Keyspace, rows func(*schema.Table) []row) []section {
	var sections []section
	for _, keyspace := range keyspaces {
		key := text(keyspace.Name)
		for _, table := range keyspace.Tables() {
			sections = append(sections, section{[][]byte{key, text(table.Name)}, func() []row { return rows(table) }})
		}
	}
	return sections
}

// Cassandra leaves these null while they have their defaults.
var nullByDefault = []string{"allow_auto_snapshot", "cdc", "incremental_backups", "memtable"}

func tableRows(table *schema.Table) []row {
	if table.IsView() {
		return nil
	}
	flags := []string{"compound"}
	if table.IsCounter() {
		flags = append(flags, "counter")
	}
	values := optionRow(table)
	values["flags"] = textSet(flags)
	return []row{values}
}

// optionRow fills the optionColumns.
func optionRow(table *schema.Table) row {
	values := row{
		"id":                         table.UUID[:],
		"dclocal_read_repair_chance": types.EncodeDouble(0),
		"read_repair_chance":         types.EncodeDouble(0),
	}
	for _, option := range schema.TableOptions {
		switch value := table.Option(option.Name); {
		case option.Type.Kind == types.KindMap:
			values[option.Name] = textMap(value.Map)
		case value.Text != option.Default.Text || !slices.Contains(nullByDefault, option.Name):
			encoded, err := option.Type.Parse(value.Text)
			if err != nil {
				panic(fmt.Sprintf("option %s of %s is stored as %q: %v", option.Name, table, value.Text, err))
			}
			values[option.Name] = encoded
		}
	}
	return values
}

func columnRows(table *schema.Table) []row {
	rows := make([]row, len(table.Columns))
	for i, column := range table.Columns {
		order, position := "none", -1
		if column.IsPrimaryKey() {
			position = column.Position
		}
		if column.Descending {
			order = "desc"
		} else if column.Role == schema.Clustering {
			order = "asc"
		}
		rows[i] = row{
			"column_name":       text(column.Name),
			"column_name_bytes": text(column.Name),
			"clustering_order":  text(order),
			"kind":              text(column.Role.String()),
			"position":          integer(position),
			"type":              text(column.Type.String()),
		}
	}
	return rows
}

func droppedRows(table *schema.Table) []row {
	rows := make([]row, len(table.Dropped))
	for i, column := range table.Dropped {
		rows[i] = row{
			"column_name":  text(column.Name),
			"dropped_time": types.EncodeBigint(column.DroppedMicros / 1000),
			"kind":         text(column.Role.String()),
			"type":         text(column.Type.String()),
		}
	}
	return rows
}

func userTypes(v *view) []section {
	var sections []section
	for _, keyspace := range v.keyspaces(false) {
		for _, udt := range keyspace.Types() {
			sections = append(sections, section{[][]byte{text(udt.Keyspace), text(udt.Name)}, func() []row {
				fieldTypes := make([]string, len(udt.Params))
				for i, param := range udt.Params {
					fieldTypes[i] = param.String()
				}
				return []row{{"field_names": textList(udt.Fields), "field_types": textList(fieldTypes)}}
			}})
		}
	}
	return sections
}
