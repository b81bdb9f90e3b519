package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// Grouping tells where one group of rows ends and the next begins. A group is a run of neighbouring rows of
// one partition. Its methods take rows of the selection's outputs.
type Grouping struct {
	table                    *schema.Table
	partitionKey, clustering keyOutputs
	// The rows of a group agree in this many clustering columns, and in the function, if any, of the next.
	prefixWidth int
	function    *expr.Expr
}

// AppendPartitionKey appends the key of a row's partition.
func (g *Grouping) AppendPartitionKey(dst []byte, row [][]byte) ([]byte, error) {
	values := make([][]byte, 0, 8)
	for _, output := range g.partitionKey {
		values = append(values, row[output.index])
	}
	return partition.AppendKey(dst, g.table, values)
}

// AppendClustering appends a row's clustering key, which is empty if it has only static values.
func (g *Grouping) AppendClustering(dst []byte, row [][]byte) []byte {
	return g.clustering.appendKey(dst, row)
}

// AppendGroup appends bytes that two rows of a partition share just if they are in the same group.
func (g *Grouping) AppendGroup(dst []byte, env *expr.Env, row [][]byte) ([]byte, error) {
	dst = g.clustering[:g.prefixWidth].appendKey(dst, row)
	if g.function == nil {
		return dst, nil
	}
	value, err := g.function.EvalRow(env, row)
	return append(dst, value...), err
}

func (s *Select) planGrouping(c *expr.Compiler, items []syntax.Expr) error {
	if len(items) == 0 {
		return nil
	}
	g := &Grouping{table: s.Table}
	columns := make([]*schema.Column, len(items))
	for i, item := range items {
		var err error
		if g.function != nil {
			return cqlerr.Invalidf("Only the last item of GROUP BY may be a function, and %s is not the last", items[i-1])
		}
		if named, ok := item.(*syntax.Column); ok {
			columns[i], err = s.Table.FindColumn(named.Name)
		} else {
			g.function, columns[i], err = c.GroupKey(s.Selection, item)
		}
		if err != nil {
			return err
		}
		if !columns[i].IsPrimaryKey() {
			return cqlerr.Invalidf("GROUP BY takes only PRIMARY KEY columns, and %s is not one", columns[i].Name)
		}
	}
	if err := s.checkKeyOrder("GROUP BY", columns, slices.Concat(s.Table.PartitionKey, s.Table.Clustering)); err != nil {
		return err
	}
	switch last := columns[len(columns)-1]; {
	case last.Role == schema.Clustering && s.distinct:
		return cqlerr.Invalidf("SELECT DISTINCT gives one row for each partition, so it cannot group by %s", last.Name)
	case last.Role == schema.Clustering && g.function != nil:
		g.prefixWidth = last.Position
	case last.Role == schema.Clustering:
		g.prefixWidth = last.Position + 1
	case g.function != nil:
		return cqlerr.Invalidf("A function in GROUP BY takes a clustering column, and %s is not one", last.Name)
	case last.Position < len(s.Table.PartitionKey)-1:
		return cqlerr.Invalidf("GROUP BY cannot take a part of the partition key: list all of (%s)", columnNames(s.Table.PartitionKey, ", "))
	}
	// A page of groups ends at a row, so the whole primary key is read.
	g.partitionKey = s.require(s.Table.PartitionKey)
	if !s.distinct {
		g.clustering = s.require(s.Table.Clustering)
	}
	s.Grouping = g
	return nil
}
