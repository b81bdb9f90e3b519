package expr

import (
	"encoding/binary"

	"flotilla/cql/partition"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Selection is a compiled SELECT clause: it turns rows of Outputs into rows of Columns.
//
// A row of outputs is one value for each of Outputs, nil for null, and is only borrowed. A row of columns is
// appended as the native protocol sends it. After Check, there are three ways to produce results:
//  1. PassThrough: a partition.Page already is the result.
//  2. AppendRow for each row, unless the selection is Aggregating or the statement has GROUP BY.
//  3. Otherwise a Group, fed with rows, or with the replicas' partial results where Folds allows it.
type Selection struct {
	// Columns describes the result. For SELECT JSON it is the one column "[json]".
	Columns []ColumnSpec
	// Outputs is what to ask the replicas for. It is empty for count(*) alone.
	Outputs []partition.Output

	selectors []typed
	// jsonKeys holds, for SELECT JSON, the text that goes before each selector's value.
	jsonKeys   [][]byte
	reductions []reduction
	checks     []node

	laterOutputs    laterItems[partition.Output]
	laterReductions laterItems[reduction]
}

// Select compiles a SELECT clause on c.Table. No selectors means *.
func (c *Compiler) Select(selectors []syntax.Selector, json bool) (*Selection, error) {
	s := &Selection{}
	in := scope{Compiler: c, selection: s}
	if len(selectors) == 0 {
		for _, column := range c.Table.Columns {
			s.selectors = append(s.selectors, in.output(partition.Value, column))
			s.Columns = append(s.Columns, c.spec(column.Name, column.Type))
		}
	}
	for _, selector := range selectors {
		compiled, err := in.operand(selector.Expr, "the selection", nil)
		if err != nil {
			return nil, err
		}
		name := selector.Alias
		if name == "" {
			name = in.title(selector.Expr)
		}
		s.selectors = append(s.selectors, compiled)
		s.Columns = append(s.Columns, c.spec(name, compiled.typ))
	}
	if json {
		s.jsonKeys = jsonKeys(s.Columns)
		s.Columns = []ColumnSpec{c.spec("[json]", types.Text)}
	}
	return s, nil
}

func jsonKeys(columns []ColumnSpec) [][]byte {
	keys := make([][]byte, len(columns))
	before := "{"
	for i, column := range columns {
		keys[i] = append(types.AppendJSONName([]byte(before), column.Name), ": "...)
		before = ", "
	}
	return keys
}

// checkEarly has Check evaluate a node that reads no row.
func (s scope) checkEarly(n node) node {
	if _, folded := n.(constant); s.selecting() && !folded {
		s.selection.checks = append(s.selection.checks, n)
	}
	return n
}

// Check refuses wrong bound values and constants in the selectors, which would pass unseen if no row came.
func (s *Selection) Check(env *Env) error {
	for _, check := range s.checks {
		if _, err := check.eval(env); err != nil {
			return err
		}
	}
	return nil
}

// Require returns the index of an output that the planner needs for itself, to sort or to group, and adds it
// if it is missing. Call it only while planning, and before PassThrough and Folds.
func (s *Selection) Require(output partition.Output) int {
	return s.laterOutputs.intern(&s.Outputs, output)
}

// PassThrough reports whether the Columns are just the Outputs, in order.
func (s *Selection) PassThrough() bool {
	if s.jsonKeys != nil || len(s.selectors) != len(s.Outputs) {
		return false
	}
	for i, selector := range s.selectors {
		if index, plain := selector.node.(output); !plain || int(index) != i {
			return false
		}
	}
	return true
}

// AppendRow appends the result for one row of outputs. The selection must not be Aggregating.
func (s *Selection) AppendRow(dst []byte, env *Env, row [][]byte) ([]byte, error) {
	env.setRow(row)
	if s.jsonKeys != nil {
		return s.appendJSON(dst, env)
	}
	start := len(dst)
	for _, selector := range s.selectors {
		value, err := selector.node.eval(env)
		if err != nil {
			return nil, err
		}
		if dst = types.AppendValue(dst, value); len(dst)-start > types.MaxComputedBytes {
			return nil, types.ErrTooLarge
		}
	}
	return dst, nil
}

func (s *Selection) appendJSON(dst []byte, env *Env) ([]byte, error) {
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	for i, selector := range s.selectors {
		value, err := selector.node.eval(env)
		if err != nil {
			return nil, err
		}
		if dst, err = selector.typ.AppendJSON(append(dst, s.jsonKeys[i]...), value); err != nil {
			return nil, err
		}
		if len(dst)-start > types.MaxComputedBytes {
			return nil, types.ErrTooLarge
		}
	}
	dst = append(dst, '}')
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}
