package expr

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// output is the value at an index of Selection.Outputs.
type output int

func (o output) eval(env *Env) ([]byte, error) { return env.row[o], nil }

func (s scope) output(kind partition.OutputKind, column *schema.Column) typed {
	index := s.selection.Require(partition.Output{Kind: kind, Column: column.ID})
	value := typed{output(index), eval.OutputType(kind, column.Type)}
	if !s.inAggregate {
		s.selection.reduce(reduction{partition.First, value})
	}
	return value
}

func (s scope) column(e *syntax.Column) (typed, error) {
	column, err := s.Table.FindColumn(e.Name)
	if err != nil {
		return typed{}, err
	}
	return s.output(partition.Value, column), nil
}

func cellInfoKind(function string) partition.OutputKind {
	if function == "ttl" {
		return partition.TTL
	}
	return partition.WriteTime
}

func cellInfoType(function string, of *types.Type) *types.Type {
	if function == "maxwritetime" {
		return types.Bigint
	}
	return eval.OutputType(cellInfoKind(function), of)
}

func (s scope) cellInfo(e *syntax.CellInfo) (typed, error) {
	root := e.Of
	for wholeOf(root) != nil {
		root = wholeOf(root)
	}
	name, ok := root.(*syntax.Column)
	if !ok {
		return typed{}, cqlerr.Invalidf("%s takes a column, not %s", e.Function, root)
	}
	column, err := s.Table.FindColumn(name.Name)
	if err != nil {
		return typed{}, err
	}
	if column.IsPrimaryKey() {
		return typed{}, cqlerr.Invalidf("Cannot use %s on PRIMARY KEY part %s: only other columns have cells", e.Function, name)
	}
	stamps := s.output(cellInfoKind(e.Function), column)
	if root != e.Of {
		value, err := s.part(e.Of)
		if err != nil {
			return typed{}, err
		}
		stamps = stampsOf(value.node, stamps)
	}
	if e.Function == "maxwritetime" && stamps.typ.Kind == types.KindList {
		return typed{latest{stamps}, types.Bigint}, nil
	}
	return stamps, nil
}

// stampsOf returns the write times or TTLs of a part of a column, at any depth, given the column's.
func stampsOf(value node, column typed) typed {
	p, ok := value.(*part)
	if !ok {
		return column
	}
	whole := stampsOf(p.whole.node, column)
	t := whole.typ
	if t.Kind == types.KindList && !p.slice {
		t = t.Params[0]
	}
	return typed{&partStamps{p, whole}, t}
}
