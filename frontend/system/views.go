package system

import (
	"slices"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// A view is built for the whole cluster at once, so every node tells the same of itself and of the others.
var viewBuildTables = []tableDefinition{
	{`built_views (
		keyspace_name text, view_name text, status_replicated boolean, PRIMARY KEY (keyspace_name, view_name)
	) WITH comment = 'the materialized views that are built'`, builtViews},
	{`view_builds_in_progress (
		keyspace_name text, view_name text, start_token text, end_token text, keys_built bigint, last_token text,
		PRIMARY KEY (keyspace_name, view_name, start_token, end_token)
	) WITH comment = 'the materialized views that are being built'`, viewsBeingBuilt},
}

var distributedKeyspace = keyspaceDefinition{name: "system_distributed", tables: []tableDefinition{
	{`view_build_status (
		keyspace_name text, view_name text, host_id uuid, status text, PRIMARY KEY ((keyspace_name, view_name), host_id)
	) WITH comment = 'whether each materialized view is built, for each node'`, viewBuildStatus},
}}

func (v *view) perView(rows func(*schema.Table) []row) []section {
	return perTable(v.keyspacesOf(v.stored), func(table *schema.Table) []row {
		if !table.IsView() {
			return nil
		}
		return rows(table)
	})
}

func materializedViews(v *view) []section {
	return v.perView(func(table *schema.Table) []row {
		base, values := v.stored.Base(table), optionRow(table)
		values["base_table_id"], values["base_table_name"] = base.UUID[:], text(base.Name)
		values["include_all_columns"] = types.EncodeBoolean(table.View.AllColumns)
		values["where_clause"] = text(table.View.WhereClause(base))
		return []row{values}
	})
}

func builtViews(v *view) []section {
	return v.perView(func(table *schema.Table) []row {
		if !table.View.Built {
			return nil
		}
		return []row{{"status_replicated": types.EncodeBoolean(true)}}
	})
}

func viewsBeingBuilt(v *view) []section {
	return v.perView(func(table *schema.Table) []row {
		if table.View.Built {
			return nil
		}
		return []row{{
			"start_token": text(formatToken(token.Min)),
			"end_token":   text(formatToken(token.Max)),
		}}
	})
}

func viewBuildStatus(v *view) (sections []section) {
	statuses, members := v.computed.Table("system_distributed", "view_build_status"), v.topology.Members()
	for _, table := range slices.DeleteFunc(v.stored.Tables(), func(t *schema.Table) bool { return !t.IsView() }) {
		status := "STARTED"
		if table.View.Built {
			status = "SUCCESS"
		}
		key, _ := partition.AppendKey(nil, statuses, [][]byte{text(table.Keyspace), text(table.Name)}) // names are short
		for _, member := range members {
			sections = append(sections, oneRow(row{"status": text(status)}, key, member.ID[:]))
		}
	}
	return sections
}
