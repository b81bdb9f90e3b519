package describe

import (
	"slices"
	"strings"

	"flotilla/cql/schema"
	"flotilla/cql/types"
)

func indexElements(table *schema.Table) (elements []Element) {
	for _, index := range slices.SortedFunc(slices.Values(table.Indexes), func(a, b *schema.Index) int { return strings.Compare(a.Name, b.Name) }) {
		elements = append(elements, indexElement(table, index))
	}
	return elements
}

func indexElement(table *schema.Table, index *schema.Index) Element {
	return Element{quote(table.Keyspace), "index", quote(index.Name), func() string { return createIndex(table, index) }}
}

func createIndex(table *schema.Table, index *schema.Index) string {
	body := "INDEX " + quote(index.Name) + " ON " + tableName(table) + " (" + index.Target(table) + ")"
	if !index.IsStorageAttached() {
		return "CREATE " + body + ";"
	}
	body += " USING " + types.QuoteString(index.Class)
	if len(index.Options) > 0 {
		body += " WITH OPTIONS = {" + strings.Join(entries(index.Options), ", ") + "}"
	}
	return "CREATE CUSTOM " + body + ";"
}
