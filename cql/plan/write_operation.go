package plan

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// operation is what a statement does to one column.
type operation struct {
	kind   operationKind
	column *schema.Column
	// path picks the element or field of an onPart.
	path  *expr.Expr
	value *expr.Expr
	// subtracts turns the increment of a counter round.
	subtracts bool
}

type operationKind uint8

const (
	setCell     operationKind = iota // null deletes the column, even one of many cells
	replaceAll                       // of a multi-cell column
	onPart                           // null deletes the part
	addAll                           // to a collection; at the end of a list
	prependAll                       // to a list
	removeAll                        // from a collection
	increment                        // a counter or, under a condition, a number or a text
	deleteIndex                      // of a list; unlike elsewhere, the path may be unset
)

func (m *modification) planAssignment(c *expr.Compiler, column *schema.Column, a syntax.Assignment) (op operation, err error) {
	op.column = column
	name, receiver := column.Name, column.Type
	switch t := column.Type; {
	case a.Key != nil || a.Field != "":
		var p part
		if p, err = planChangedPart(c, column, a.Target); err == nil && t.Kind == types.KindSet {
			err = cqlerr.Invalidf("The elements of set %s cannot be assigned: use %[1]s = %[1]s + {...}", column.Name)
		}
		op.kind, op.path, name, receiver = onPart, p.path, p.name, p.typ
	case a.Kind == syntax.Assign && t.Kind == types.KindCounter:
		err = cqlerr.Invalidf("Cannot set the value of counter column %s: use %[1]s = %[1]s + n", column.Name)
	case a.Kind == syntax.Assign && t.MultiCell():
		op.kind = replaceAll
	case a.Kind == syntax.Assign:
		op.kind = setCell
	case a.Kind == syntax.Prepend && t.Kind != types.KindList:
		err = cqlerr.Invalidf("Invalid operation on %s of type %s: only a list can be prepended to", column.Name, t)
	case !t.IsCollection():
		op.kind, op.subtracts = increment, a.Kind != syntax.Add
		err = m.checkArithmetic(op)
	case !t.MultiCell():
		err = frozenError(column)
	case a.Kind == syntax.Prepend:
		op.kind = prependAll
	case a.Kind == syntax.Add:
		op.kind = addAll
	default:
		if op.kind = removeAll; t.Kind == types.KindMap {
			receiver = types.SetOf(t.Params[0])
		}
	}
	if err == nil {
		op.value, err = c.Term(a.Value, name, receiver)
	}
	return op, err
}

// checkArithmetic checks c = c + v and c = c - v on a column of one cell.
func (m *modification) checkArithmetic(op operation) error {
	switch name, t := op.column.Name, op.column.Type; {
	case t.Kind == types.KindCounter:
	case !t.IsNumber() && (!t.IsString() || op.subtracts):
		return cqlerr.Invalidf("Invalid operation for non counter column %s of type %s: it can only be set", name, t)
	case op.subtracts:
		return cqlerr.Invalidf("Invalid operation for non counter column %s: add a negative number instead, under a condition", name)
	case !m.isConditional():
		return cqlerr.Invalidf("Invalid operation for non counter column %s: to change it by its own value, "+
			"add a condition such as IF EXISTS", name)
	}
	return nil
}

func planDeletion(c *expr.Compiler, column *schema.Column, target syntax.Target) (operation, error) {
	op := operation{kind: setCell, column: column, value: expr.Const(column.Type, nil)}
	if target.Key == nil && target.Field == "" {
		return op, nil
	}
	p, err := planChangedPart(c, column, target)
	if op.kind, op.path = onPart, p.path; column.Type.Kind == types.KindList {
		op.kind = deleteIndex
	}
	return op, err
}

func frozenError(column *schema.Column) error {
	return cqlerr.Invalidf("Invalid operation for frozen column %s of type %s: it can only be replaced whole", column.Name, column.Type)
}

// part is an element or a field of a column. name and typ are those of its value.
type part struct {
	path *expr.Expr
	name string
	typ  *types.Type
}

func planChangedPart(c *expr.Compiler, column *schema.Column, target syntax.Target) (part, error) {
	p, err := planPart(c, column, target)
	if err == nil && !column.Type.MultiCell() {
		err = frozenError(column)
	}
	return p, err
}

func planPart(c *expr.Compiler, column *schema.Column, target syntax.Target) (p part, err error) {
	t := column.Type
	if target.Key == nil {
		if t.Kind != types.KindUDT {
			return p, cqlerr.Invalidf("Column %s of type %s has no fields: it is not of a user-defined type", column.Name, t)
		}
		i := t.FieldIndex(target.Field)
		if i < 0 {
			return p, cqlerr.Invalidf("Unknown field %s: column %s of type %s has no such field", target.Field, column.Name, t)
		}
		return part{expr.Const(types.Blob, types.FieldPath(i)), column.Name + "." + target.Field, t.Params[i]}, nil
	}
	switch t.Kind {
	case types.KindList:
		p.path, err = c.Term(target.Key, "idx("+column.Name+")", types.Int)
	case types.KindMap:
		p.path, err = c.Term(target.Key, "key("+column.Name+")", t.Params[0])
	case types.KindSet:
		p.path, err = c.Term(target.Key, "value("+column.Name+")", t.Params[0])
	default:
		return p, cqlerr.Invalidf("Column %s of type %s has no elements: it is not a collection", column.Name, t)
	}
	p.name, p.typ = "value("+column.Name+")", t.Params[len(t.Params)-1]
	return p, err
}
