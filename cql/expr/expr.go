// Package expr gives CQL's terms and selectors their types and computes their values, with no I/O.
//
// A statement is compiled once, by one Compiler, which also gathers its bind variables. What it returns never
// changes, so any number of executions share it, each with an Env of its own. Every error is a *cqlerr.Error.
package expr

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
)

// ColumnSpec describes a bind variable or a column of a result.
type ColumnSpec struct {
	Keyspace, Table, Name string
	Type                  *types.Type
}

var unsetMark [1]byte

// Unset is the bound value that leaves a column alone (length -2 on the wire). It is an empty slice that is
// told from others by its address: store it as it is, and test for it with IsUnset.
var Unset = unsetMark[:0]

// IsUnset reports whether value is Unset.
func IsUnset(value []byte) bool {
	return len(value) == 0 && cap(value) == 1 && &value[:1][0] == &unsetMark[0]
}

// Env is what one execution gives to expressions. One goroutine uses it at a time.
type Env struct {
	// Values holds one value for each of the statement's Variables, in their order: nil for null, or Unset.
	// The caller has checked the count. Nothing here changes them.
	Values [][]byte

	row        [][]byte // the outputs of the row being selected
	aggregates [][]byte // the results of its group
	stack      [][]byte // the operands of the nodes being evaluated
	parts      [][]byte // scratch for splitting one value
}

// Expr is a compiled term. Its values are valid for its Type, with sets and maps sorted and free of
// duplicates. They may alias the Expr or Env.Values, and so must not be changed.
type Expr struct {
	// Type is that of the receiver.
	Type *types.Type

	name string
	root node
}

// node computes a value. Only a bind marker yields Unset.
type node interface {
	eval(env *Env) ([]byte, error)
}

// Eval returns the value, or nil for null, and refuses an unset one. It allocates nothing for a constant, or
// for a bind marker whose value is in order.
func (e *Expr) Eval(env *Env) ([]byte, error) {
	value, err := e.root.eval(env)
	if IsUnset(value) {
		return nil, cqlerr.Invalidf("Invalid unset value for %s: bind a value to it", e.name)
	}
	return value, err
}

// EvalOrUnset is Eval for the places where a bind marker may be left unset.
func (e *Expr) EvalOrUnset(env *Env) (value []byte, unset bool, err error) {
	value, err = e.root.eval(env)
	if IsUnset(value) {
		return nil, true, nil
	}
	return value, false, err
}

// Marker returns the index in Variables of an expression that is just a bind marker.
func (e *Expr) Marker() (index int, ok bool) {
	if m, ok := e.root.(*marker); ok {
		return m.index, true
	}
	return 0, false
}

// Const returns an expression that always has the given value.
func Const(t *types.Type, value []byte) *Expr { return &Expr{Type: t, root: constant(value)} }

type constant []byte

func (c constant) eval(*Env) ([]byte, error) { return c, nil }

type marker struct {
	index int
	name  string
	typ   *types.Type
}

func (m *marker) eval(env *Env) ([]byte, error) {
	value := env.Values[m.index]
	if IsUnset(value) {
		return value, nil
	}
	value, err := m.typ.Normalize(value)
	if err != nil {
		return nil, cqlerr.Invalidf("Invalid value bound to %s of type %s: %v", m.name, m.typ, err)
	}
	return value, nil
}

// A short statement can ask for a huge value: [v, v, v] repeats one, and nested calls of to_json double it at
// each level. This is above what the largest stored value prints as.
const maxResultBytes = 64 << 20

var errResultTooLarge = cqlerr.Invalidf("A computed value or row is larger than the limit of %d MiB", maxResultBytes>>20)

// evalAll pushes the nodes' values on env's stack. Unless it fails, the caller pops them.
func (env *Env) evalAll(nodes []node) ([][]byte, error) {
	base, size := len(env.stack), 0
	for _, n := range nodes {
		value, err := n.eval(env)
		if size += len(value); size > maxResultBytes {
			err = errResultTooLarge
		}
		if err != nil {
			env.stack = env.stack[:base]
			return nil, err
		}
		env.stack = append(env.stack, value)
	}
	return env.stack[base:], nil
}

func (env *Env) pop(values [][]byte) { env.stack = env.stack[:len(env.stack)-len(values)] }
