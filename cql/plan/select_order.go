package plan

import (
	"bytes"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// Sorting orders the rows of several partitions by some of their clustering columns.
type Sorting struct {
	by      keyOutputs
	reverse bool
}

// Key returns, in new memory, what Compare needs of a row of outputs.
func (s *Sorting) Key(row [][]byte) []byte { return s.by.appendKey(nil, row) }

// Compare orders two Keys.
func (s *Sorting) Compare(a, b []byte) int {
	if s.reverse {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

// keyOutputs finds primary key columns in a row of outputs.
type keyOutputs []keyOutput

type keyOutput struct {
	column *schema.Column
	index  int
}

func (s *Select) require(columns []*schema.Column) keyOutputs {
	outputs := make(keyOutputs, len(columns))
	for i, column := range columns {
		outputs[i] = keyOutput{column, s.Selection.Require(partition.Output{Column: column.ID})}
	}
	return outputs
}

// appendKey encodes clustering values in row order. A row that has only static values has none of them.
func (k keyOutputs) appendKey(dst []byte, row [][]byte) []byte {
	for _, output := range k {
		if value := row[output.index]; value != nil {
			dst = output.column.Type.AppendKey(dst, value, output.column.Descending)
		}
	}
	return dst
}

func (s *Select) planOrder(c *expr.Compiler, tree *syntax.Select) error {
	if ordersByNearness(tree) {
		return s.planNearest(c, tree)
	}
	orderings := tree.OrderBy
	if len(orderings) == 0 {
		return nil
	}
	var columns []*schema.Column
	reversed := map[*schema.Column]bool{}
	for _, ordering := range orderings {
		column, err := s.Table.FindColumn(ordering.Column)
		switch {
		case err != nil:
			return err
		case column.Role != schema.Clustering:
			return cqlerr.Invalidf("ORDER BY takes only clustering columns, and %s is not one", column.Name)
		case !slices.Contains(columns, column):
			columns = append(columns, column)
		}
		reversed[column] = ordering.Descending != column.Descending
	}
	if s.where.isScan() {
		return cqlerr.Invalidf("ORDER BY needs the partition key (%s) to be restricted by = or IN", columnNames(s.Table.PartitionKey, ", "))
	}
	if !tree.AllowFiltering && s.where.usesIndex() {
		return needsFiltering("ORDER BY with 2ndary indexes is not supported")
	}
	if err := s.checkKeyOrder("ORDER BY", columns, s.Table.Clustering); err != nil {
		return err
	}
	s.reverse = reversed[columns[0]]
	for _, column := range columns {
		if reversed[column] != s.reverse {
			return cqlerr.Invalidf("ORDER BY must follow the table's CLUSTERING ORDER, or reverse it for every column: %s and %s disagree",
				columns[0].Name, column.Name)
		}
	}
	if s.where.usesIn(schema.PartitionKey) {
		if s.distinct {
			return cqlerr.Invalidf("SELECT DISTINCT gives one row for each partition, so it cannot sort them by %s", columns[0].Name)
		}
		s.Sorting = &Sorting{by: s.require(columns), reverse: s.reverse}
	}
	return nil
}

// checkKeyOrder ensures that a clause lists the first columns of key in order, less any that = fixes.
func (s *Select) checkKeyOrder(clause string, listed, key []*schema.Column) error {
	rest := key
	for _, column := range listed {
		for len(rest) > 0 && rest[0] != column && s.where.fixes(rest[0]) {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0] != column {
			return cqlerr.Invalidf("%s has %s out of place: it must follow the PRIMARY KEY order (%s), and may skip only columns restricted by =",
				clause, column.Name, columnNames(key, ", "))
		}
		rest = rest[1:]
	}
	return nil
}
