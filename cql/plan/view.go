package plan

import (
	"encoding/json"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// ViewFilter evaluates the relations by which a materialized view picks rows of base, once and for all, and
// returns them as a schema.View keeps them.
func ViewFilter(catalog *schema.Catalog, base *schema.Table, relations []syntax.Relation) (json.RawMessage, error) {
	c := &expr.Compiler{Catalog: catalog, Table: base}
	w := &where{table: base}
	if err := w.addAll(c, relations); err != nil {
		return nil, err
	}
	if len(c.Variables()) > 0 {
		return nil, cqlerr.Invalidf("Bind variables are not allowed in CREATE MATERIALIZED VIEW statements: write the values")
	}
	w.assign()
	if err := w.checkRead(whereRules{verb: selectVerb, allowFiltering: true}); err != nil {
		return nil, err
	}
	var (
		filter partition.Filter
		env    expr.Env
		err    error
	)
	w.filters = slices.Concat(w.key, w.filters)
	if filter.Predicates, err = w.bindFilters(&env); err != nil {
		return nil, err
	}
	if w.restricts(schema.Clustering) {
		if filter.Slices, err = w.bindSlices(&env, new(whereMemory)); err != nil {
			return nil, err
		}
		if len(filter.Slices) == 0 { // No row matches, where no slices would mean all.
			filter.Predicates = []partition.Predicate{{Column: base.PartitionKey[0].ID, Operator: partition.In}}
		}
	}
	return json.Marshal(filter)
}

// viewWarning is for a view whose answers may still lack rows.
func viewWarning(table *schema.Table) string {
	if !table.IsView() || table.View.Built {
		return ""
	}
	return "Materialized view " + table.String() + " is still being built, so rows may be missing"
}
