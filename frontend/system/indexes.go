package system

import (
	"maps"

	"flotilla/cql/schema"
)

func indexRows(table *schema.Table) []row {
	rows := make([]row, len(table.Indexes))
	for i, index := range table.Indexes {
		kind, options := "COMPOSITES", map[string]string{"target": index.Target(table)}
		if index.IsStorageAttached() {
			kind, options["class_name"] = "CUSTOM", index.Class
			maps.Copy(options, index.Options)
		}
		rows[i] = row{"index_name": text(index.Name), "kind": text(kind), "options": textMap(options)}
	}
	return rows
}

// Cassandra keeps a keyspace's name in the column table_name.
var indexInfo = tableDefinition{`"IndexInfo" (
	table_name text, index_name text, value blob, PRIMARY KEY (table_name, index_name)
) WITH comment = 'the indexes that are built on this node'`, builtIndexes}

func builtIndexes(v *view) (sections []section) {
	for _, keyspace := range v.keyspacesOf(v.stored) {
		for _, table := range keyspace.Tables() {
			for _, index := range table.Indexes {
				if v.topology.IndexIsBuilt(table, index) {
					sections = append(sections, oneRow(row{}, text(keyspace.Name), text(index.Name)))
				}
			}
		}
	}
	return sections
}
