package describe

import (
	"slices"
	"strings"

	"flotilla/cql/schema"
)

func viewElements(keyspace *schema.Keyspace, base *schema.Table, internals bool) (elements []Element) {
	for _, view := range keyspace.Views(base) {
		elements = append(elements, viewElement(view, base, internals))
	}
	return alphabetical(elements, func(e Element) string { return strings.Trim(e.Name, `"`) })
}

func viewElement(view, base *schema.Table, internals bool) Element {
	return Element{quote(view.Keyspace), "materialized_view", quote(view.Name), func() string { return createView(view, base, internals) }}
}

func createView(view, base *schema.Table, internals bool) string {
	selected := "*"
	if !view.View.AllColumns {
		selected = strings.Join(names(slices.Concat(view.PartitionKey, view.Clustering, view.Regular)), ", ")
	}
	var clauses []string
	if internals {
		clauses = []string{"ID = " + view.UUID.String()}
	}
	clauses = append(clauses, clusteringOrder(view)...)
	for _, option := range schema.TableOptions {
		if option.Name != schema.OptionDefaultTTL {
			clauses = append(clauses, optionClause(view, option))
		}
	}
	return "CREATE MATERIALIZED VIEW " + tableName(view) + " AS\n    SELECT " + selected + "\n    FROM " + tableName(base) +
		"\n    WHERE " + view.View.WhereClause(base) + "\n    " + primaryKey(view) + "\n WITH " + strings.Join(clauses, "\n    AND ") + ";"
}
