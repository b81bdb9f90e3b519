package eval

import (
	"slices"

	"flotilla/cql/partition"
	"flotilla/cql/types"
)

// subject returns what a predicate looks at in a column's value: all of it, or an element or field.
func subject(t *types.Type, value []byte, p *partition.Predicate) (*types.Type, []byte) {
	if p.Element == nil {
		return t, value
	}
	index := len(t.Params) - 1
	if t.Kind == types.KindUDT {
		index = int(types.DecodeInteger(p.Element))
	}
	if index < 0 || index >= len(t.Params) {
		return t, nil
	}
	return t.Params[index], t.Lookup(value, p.Element)
}

// Matches reports whether a value passes a filter's operator. Null passes none.
func Matches(t *types.Type, value []byte, op partition.Operator, operands [][]byte) bool {
	if value == nil {
		return false
	}
	switch op {
	case partition.In:
		return slices.ContainsFunc(operands, func(operand []byte) bool { return t.Compare(value, operand) == 0 })
	case partition.Contains:
		return t.Contains(value, operands[0])
	case partition.ContainsKey:
		return t.Lookup(value, operands[0]) != nil
	}
	switch order := t.Compare(value, operands[0]); op {
	case partition.Equal:
		return order == 0
	case partition.NotEqual:
		return order != 0
	case partition.Less:
		return order < 0
	case partition.LessOrEqual:
		return order <= 0
	case partition.Greater:
		return order > 0
	default:
		return order >= 0
	}
}
