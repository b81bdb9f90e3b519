package describe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flotilla/cql/schema"
	"flotilla/cql/types"
)

func quote(name string) string { return types.QuoteName(name) }

func tableName(table *schema.Table) string { return quote(table.Keyspace) + "." + quote(table.Name) }

func createKeyspace(keyspace *schema.Keyspace) string {
	name := quote(keyspace.Name)
	if keyspace.Virtual {
		return forReference("Keyspace", name, "VIRTUAL KEYSPACE "+name+";")
	}
	factors := maps.Clone(keyspace.Replication)
	delete(factors, "class")
	class := "'class': " + types.QuoteString(strings.TrimPrefix(keyspace.Replication["class"], schema.StrategyPackage))
	// The second space before AND is Cassandra's.
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {%s}  AND durable_writes = %t;",
		name, strings.Join(append([]string{class}, entries(factors)...), ", "), keyspace.DurableWrites)
}

func createType(udt *types.Type) string {
	fields := make([]string, len(udt.Fields))
	for i, name := range udt.Fields {
		fields[i] = quote(name) + " " + udt.Params[i].String()
	}
	return "CREATE TYPE " + quote(udt.Keyspace) + "." + udt.String() + " " + block(fields) + ";"
}

// createTable with internals also replays the dropping of columns, which limits how their names can be used again.
func createTable(table *schema.Table, internals bool) string {
	var clauses []string
	var dropped []schema.DroppedColumn
	if internals {
		clauses, dropped = []string{"ID = " + table.UUID.String()}, table.Dropped
	}
	clauses = append(clauses, clusteringOrder(table)...)
	for _, option := range schema.TableOptions {
		clauses = append(clauses, optionClause(table, option))
	}
	var text strings.Builder
	text.WriteString("CREATE TABLE " + tableBody(table, dropped, clauses))
	for _, old := range dropped {
		fmt.Fprintf(&text, "\nALTER TABLE %s DROP %s USING TIMESTAMP %d;", tableName(table), quote(old.Name), old.DroppedMicros)
		if column := table.Column(old.Name); column != nil {
			fmt.Fprintf(&text, "\nALTER TABLE %s ADD %s;", tableName(table), declaration(column.Name, column.Type, column.Role))
		}
	}
	return text.String()
}

func virtualTable(table *schema.Table) string {
	comment, _ := schema.FindOption("comment")
	clauses := append(clusteringOrder(table), optionClause(table, comment))
	return forReference("Table", tableName(table), "VIRTUAL TABLE "+tableBody(table, nil, clauses))
}

func forReference(kind, name, structure string) string {
	return fmt.Sprintf("/*\nWarning: %s %s is a virtual %s and cannot be recreated with CQL.\nStructure, for reference:\n%s\n*/",
		kind, name, strings.ToLower(kind), structure)
}

func tableBody(table *schema.Table, dropped []schema.DroppedColumn, clauses []string) string {
	var lines, droppedLines []string
	wasDropped := map[string]bool{}
	for _, old := range dropped {
		droppedLines, wasDropped[old.Name] = append(droppedLines, declaration(old.Name, old.Type, old.Role)), true
	}
	for _, column := range slices.Concat(table.PartitionKey, table.Clustering, multiCellLast(table.Static), multiCellLast(table.Regular)) {
		if !wasDropped[column.Name] {
			lines = append(lines, declaration(column.Name, column.Type, column.Role))
		}
	}
	lines = append(lines, droppedLines...)
	if len(table.PartitionKey)+len(table.Clustering) == 1 {
		lines[0] += " PRIMARY KEY"
	} else {
		lines = append(lines, primaryKey(table))
	}
	return tableName(table) + " " + block(lines) + " WITH " + strings.Join(clauses, "\n    AND ") + ";"
}

func multiCellLast(columns []*schema.Column) []*schema.Column {
	var single, multiple []*schema.Column
	for _, column := range columns {
		if column.Type.MultiCell() {
			multiple = append(multiple, column)
		} else {
			single = append(single, column)
		}
	}
	return append(single, multiple...)
}

func declaration(name string, t *types.Type, role schema.ColumnRole) string {
	if role == schema.Static {
		return quote(name) + " " + t.String() + " static"
	}
	return quote(name) + " " + t.String()
}

func primaryKey(table *schema.Table) string {
	key := names(table.PartitionKey)
	if len(key) > 1 {
		key = []string{"(" + strings.Join(key, ", ") + ")"}
	}
	return "PRIMARY KEY (" + strings.Join(append(key, names(table.Clustering)...), ", ") + ")"
}

// clusteringOrder returns the clause, or none if the table has no clustering column.
func clusteringOrder(table *schema.Table) []string {
	if len(table.Clustering) == 0 {
		return nil
	}
	orders := names(table.Clustering)
	for i, column := range table.Clustering {
		if column.Descending {
			orders[i] += " DESC"
		} else {
			orders[i] += " ASC"
		}
	}
	return []string{"CLUSTERING ORDER BY (" + strings.Join(orders, ", ") + ")"}
}

func optionClause(table *schema.Table, option schema.Option) string {
	value := table.Option(option.Name)
	switch option.Type.Kind {
	case types.KindText:
		return option.Name + " = " + types.QuoteString(value.Text)
	case types.KindMap:
		return option.Name + " = {" + strings.Join(entries(value.Map), ", ") + "}"
	}
	return option.Name + " = " + value.Text
}

func names(columns []*schema.Column) []string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = quote(column.Name)
	}
	return quoted
}

func entries(settings map[string]string) []string {
	var written []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		written = append(written, types.QuoteString(name)+": "+types.QuoteString(settings[name]))
	}
	return written
}

func block(lines []string) string { return "(\n    " + strings.Join(lines, ",\n    ") + "\n)" }
