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
