package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// jsonRow makes INSERT JSON an ordinary INSERT of every column, whose values come from a document.
type jsonRow struct {
	document *expr.Expr
	// absent is the value of a column that the document leaves out: null or unset.
	absent []byte
}

func (m *modification) planJSON(c *expr.Compiler, tree *syntax.Insert) error {
	document, err := c.Term(tree.JSON, "[json]", types.Text)
	if err != nil {
		return err
	}
	m.json = &jsonRow{document: document}
	if tree.DefaultUnset {
		m.json.absent = expr.Unset
	}
	names, markers := make([]string, len(m.table.Columns)), make([]syntax.Expr, len(m.table.Columns))
	for i, column := range m.table.Columns {
		names[i], markers[i] = column.Name, &syntax.Marker{Index: int(column.ID)}
	}
	return m.planValues(&expr.Compiler{Catalog: c.Catalog, Table: m.table}, names, markers)
}

// bind returns an environment with a value for each of the table's columns, under its id.
func (j *jsonRow) bind(env *expr.Env, table *schema.Table) (*expr.Env, error) {
	document, err := j.document.Eval(env)
	if err != nil {
		return nil, err
	}
	if document == nil {
		return nil, cqlerr.Invalidf("Got null for INSERT JSON values: bind a JSON object")
	}
	members, err := types.SplitJSONObject(document)
	if err != nil {
		return nil, err
	}
	values := slices.Repeat([][]byte{j.absent}, int(table.NextColumnID))
	// Members are sorted, so of "K" and "k" the first wins, as in Cassandra.
	for _, member := range slices.Backward(members) {
		column, err := table.FindColumn(member.Name)
		if err != nil {
			return nil, err
		}
		if values[column.ID], err = column.Type.FromJSON(member.Document); err != nil {
			return nil, cqlerr.Invalidf("Error decoding JSON value for %s: %v", column.Name, err)
		}
	}
	return &expr.Env{Values: values}, nil
}
