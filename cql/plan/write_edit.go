package plan

import (
	"math"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// bindEdits returns the edits that operations come to. A value that is unset gives none.
func (b *BoundWrite) bindEdits(env *expr.Env, operations []operation) ([]partition.Edit, error) {
	start := len(b.edits)
	for i := range operations {
		if err := b.bindOperation(env, &operations[i]); err != nil {
			return nil, err
		}
	}
	return b.edits[start:len(b.edits):len(b.edits)], nil
}

func (b *BoundWrite) edit(op partition.EditOp, column *schema.Column, path, value []byte) {
	b.edits = append(b.edits, partition.Edit{Op: op, Column: column.ID, Path: path, Value: value})
}

func (b *BoundWrite) bindOperation(env *expr.Env, op *operation) error {
	value, unset, err := op.value.EvalOrUnset(env)
	if err != nil {
		return err
	}
	if op.path != nil {
		return b.bindPart(env, op, value, unset)
	}
	switch {
	case unset:
	case op.kind == setCell && value == nil:
		b.edit(partition.Delete, op.column, nil, nil)
	case op.kind == setCell:
		b.edit(partition.Set, op.column, nil, value)
	case op.kind == increment:
		return b.increment(op, value)
	default:
		if op.kind == replaceAll {
			b.edit(partition.Clear, op.column, nil, nil)
		}
		b.editElements(op, value)
	}
	return nil
}

func (b *BoundWrite) bindPart(env *expr.Env, op *operation, value []byte, unset bool) error {
	path, pathUnset, err := op.path.EvalOrUnset(env)
	if err != nil || pathUnset && op.kind == deleteIndex {
		return err
	}
	if err := checkPath(op.column, path, pathUnset); err != nil {
		return err
	}
	if unset {
		if op.column.Type.Kind == types.KindList {
			b.edit(partition.CheckIndex, op.column, path, nil)
		}
		return nil
	}
	set, remove := partition.SetElement, partition.DeleteElement
	if op.column.Type.Kind == types.KindList {
		set, remove = partition.SetIndex, partition.DeleteIndex
	}
	if value == nil {
		set = remove
	}
	b.edit(set, op.column, path, value)
	return nil
}

func (b *BoundWrite) increment(op *operation, amount []byte) error {
	t := op.column.Type
	if amount == nil || len(amount) == 0 && !t.IsString() {
		return cqlerr.Invalidf("Invalid null value for %s increment of %s", t, op.column.Name)
	}
	if op.subtracts {
		n := types.DecodeBigint(amount)
		if n == math.MinInt64 {
			return cqlerr.Invalidf("The negation of %d overflows counter %s, which has 64 bits", n, op.column.Name)
		}
		amount = types.EncodeBigint(-n)
	}
	b.edit(partition.Increment, op.column, nil, amount)
	return nil
}

// editElements adds an edit for each element or field of value.
func (b *BoundWrite) editElements(op *operation, value []byte) {
	b.parts = op.value.Type.Split(b.parts[:0], value)
	column := op.column
	for i, item := range b.parts {
		switch kind := column.Type.Kind; {
		case kind == types.KindList && op.kind == removeAll:
			b.edit(partition.RemoveValue, column, nil, item)
		case kind == types.KindList && op.kind == prependAll:
			b.edit(partition.Prepend, column, nil, item)
		case kind == types.KindList:
			b.edit(partition.Append, column, nil, item)
		case op.kind == removeAll:
			b.edit(partition.DeleteElement, column, item, nil)
		case kind == types.KindSet:
			b.edit(partition.SetElement, column, item, []byte{})
		case kind == types.KindMap && i%2 == 1:
			b.edit(partition.SetElement, column, b.parts[i-1], item)
		case kind == types.KindUDT && item != nil:
			b.edit(partition.SetElement, column, types.FieldPath(i), item)
		}
	}
	clear(b.parts)
}

func checkPath(column *schema.Column, path []byte, unset bool) error {
	what := "element"
	switch column.Type.Kind {
	case types.KindList:
		what = "list index"
	case types.KindMap:
		what = "map key"
	}
	switch {
	case unset:
		return cqlerr.Invalidf("Invalid unset value for %s of %s", what, column.Name)
	case path == nil || len(path) == 0 && column.Type.Kind == types.KindList:
		return cqlerr.Invalidf("Invalid null value for %s of %s", what, column.Name)
	}
	return nil
}
