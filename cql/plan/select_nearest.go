package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
	"flotilla/cql/vector"
)

// nearest is ORDER BY ... ANN OF.
type nearest struct {
	column *schema.Column
	index  *schema.Index
	vector *expr.Expr
}

func ordersByNearness(tree *syntax.Select) bool {
	return slices.ContainsFunc(tree.OrderBy, func(o syntax.Ordering) bool { return o.Nearest != nil })
}

// planNearest also judges the filters, as ALLOW FILTERING would be the wrong advice for those without an index.
func (s *Select) planNearest(c *expr.Compiler, tree *syntax.Select) error {
	if len(tree.OrderBy) > 1 {
		return cqlerr.Invalidf("ANN ordering does not support any other ordering: ORDER BY takes one ANN OF and nothing else")
	}
	ordering := tree.OrderBy[0]
	column, err := s.Table.FindColumn(ordering.Column)
	if err != nil {
		return err
	}
	n := &nearest{column: column, index: s.Table.VectorIndex(column.ID)}
	switch {
	case column.Type.Kind != types.KindVector || column.Type.Params[0].Kind != types.KindFloat:
		return cqlerr.Invalidf("ANN OF needs a vector of floats, and column %s is of type %s", column.Name, column.Type)
	case n.index == nil:
		return cqlerr.Invalidf("ANN ordering by vector requires the column to be indexed: run CREATE INDEX ON %s (%s) USING 'sai'",
			s.Table, types.QuoteName(column.Name))
	case ordering.Descending:
		return cqlerr.Invalidf("Descending ANN ordering is not supported: the nearest rows come first")
	case s.distinct || s.Grouping != nil || s.Selection.Aggregating() || tree.PerPartitionLimit != nil:
		return cqlerr.Invalidf("ANN OF cannot go with DISTINCT, GROUP BY, an aggregate or PER PARTITION LIMIT")
	case s.where.on(column) != nil:
		return cqlerr.Invalidf("Column %s cannot be restricted in WHERE, as ANN OF orders by it", column.Name)
	case s.where.usesIn(schema.PartitionKey):
		return cqlerr.Invalidf("ANN OF cannot go with IN on the partition key: search each partition on its own")
	}
	if column := s.where.unindexedForNearest(); column != nil {
		return cqlerr.Invalidf("ANN ordering by vector requires all restricted column(s) to be indexed, and %s is not", column.Name)
	}
	if err := s.where.checkRead(whereRules{allowFiltering: tree.AllowFiltering}); err != nil {
		return err
	}
	if n.vector, err = c.Term(ordering.Nearest, column.Name, column.Type); err != nil {
		return err
	}
	s.nearest = n
	return nil
}

// unindexedForNearest returns a restricted column that neither leads straight to its rows nor has an index, or nil.
func (w *where) unindexedForNearest() *schema.Column {
	for _, r := range w.searched() {
		for _, column := range r.columns {
			indexed := slices.ContainsFunc(w.table.Indexes, func(x *schema.Index) bool { return x.Column == column.ID && !x.IsVector() })
			if !indexed {
				return column
			}
		}
	}
	return nil
}

// bindNearest follows bindLimits.
func (s *Select) bindNearest(q *Query) error {
	n := s.nearest
	if q.Limit == 0 || q.Limit > partition.MaxNearest {
		return cqlerr.Invalidf("ANN OF needs a LIMIT that is not greater than %d", partition.MaxNearest)
	}
	value, unset, err := n.vector.EvalOrUnset(&q.Env)
	if err != nil {
		return err
	}
	if unset || len(value) == 0 {
		return cqlerr.Invalidf("ANN OF needs a vector to compare %s with, and got a null or unset value", n.column.Name)
	}
	if err := vector.Check(value, n.index.Similarity); err != nil {
		return cqlerr.Invalidf("The index %s cannot search for this vector: %v", n.index.Name, err)
	}
	// With a static vector every row of a partition is equally near, and the first ones win.
	q.Read.Nearest, q.Read.PerPartitionLimit = &partition.Nearest{Column: n.column.ID, Vector: value, Count: q.Limit}, q.Limit
	return nil
}
