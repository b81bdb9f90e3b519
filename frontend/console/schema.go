package console

import (
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// Names are spelled as CQL needs them, so that the page can put them in statements.
type (
	keyspaceView struct {
		Name     string      `json:"name"`
		Replicas int         `json:"replicas"`
		Tables   []tableView `json:"tables,omitempty"`
		Types    []tableView `json:"types,omitempty"`
	}
	tableView struct {
		Name    string       `json:"name"`
		Columns []columnView `json:"columns"`
		// Base is set for a materialized view.
		Base     string `json:"base,omitempty"`
		Building bool   `json:"building,omitempty"`
	}
	columnView struct {
		Name       string   `json:"name"`
		Type       string   `json:"type"`
		Role       string   `json:"role,omitempty"`
		Descending bool     `json:"descending,omitempty"`
		Indexes    []string `json:"indexes,omitempty"`
	}
)

func qualifiedName(table *schema.Table) string {
	return types.QuoteName(table.Keyspace) + "." + types.QuoteName(table.Name)
}

func indexNames(table *schema.Table, column *schema.Column) (names []string) {
	for _, index := range table.Indexes {
		if index.Column == column.ID {
			names = append(names, types.QuoteName(index.Name))
		}
	}
	return names
}

// serveSchema shows the users' keyspaces. Like system_schema, it is open to every role.
func serveSchema(r *request) {
	keyspaces := []keyspaceView{}
	catalog := r.Engine.Catalog().Schema()
	for _, keyspace := range catalog.Keyspaces() {
		if schema.IsSystemKeyspace(keyspace.Name) {
			continue
		}
		view := keyspaceView{Name: types.QuoteName(keyspace.Name), Replicas: keyspace.Replicas}
		for _, table := range keyspace.Tables() {
			var columns []columnView
			for _, c := range table.Columns {
				columns = append(columns, columnView{types.QuoteName(c.Name), c.Type.String(), c.Role.String(), c.Descending, indexNames(table, c)})
			}
			shown := tableView{Name: types.QuoteName(table.Name), Columns: columns}
			if table.IsView() {
				shown.Base, shown.Building = types.QuoteName(catalog.Base(table).Name), !table.View.Built
			}
			view.Tables = append(view.Tables, shown)
		}
		for _, udt := range keyspace.Types() {
			var fields []columnView
			for i, name := range udt.Fields {
				fields = append(fields, columnView{Name: types.QuoteName(name), Type: udt.Params[i].String()})
			}
			view.Types = append(view.Types, tableView{Name: udt.String(), Columns: fields})
		}
		keyspaces = append(keyspaces, view)
	}
	r.reply(keyspaces)
}
