package plan

import (
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

func columnOf(table *schema.Table, e syntax.Expr) (*schema.Column, error) {
	named, ok := e.(*syntax.Column)
	if !ok {
		return nil, cqlerr.Invalidf("Expected the name of a column, not %s", e)
	}
	return table.FindColumn(named.Name)
}

func columnsOf(table *schema.Table, names []syntax.Expr) ([]*schema.Column, error) {
	columns := make([]*schema.Column, len(names))
	for i, name := range names {
		var err error
		if columns[i], err = columnOf(table, name); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func columnNames(columns []*schema.Column, separator string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return strings.Join(names, separator)
}

func variesByRow(c *schema.Column) bool {
	return c.Role == schema.Clustering || c.Role == schema.Regular
}
