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
	// computedBytes sums what functions and literals have made for the row, or before the first for the statement.
	computedBytes int
}

// Reset readies env for another execution, and keeps its memory.
func (env *Env) Reset() { env.Values, env.computedBytes = nil, 0 }

func (env *Env) setRow(row [][]byte) { env.row, env.computedBytes = row, 0 }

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
		return nil, unsetError(e.name)
	}
	return value, err
}

func unsetError(name string) error {
	return cqlerr.Invalidf("Invalid unset value for %s: bind a value to it", name)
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

// A short statement can ask for huge values: [v, v, v] repeats one, and nested calls of to_json double it at each
// level. types.MaxComputedBytes bounds each of them, and this their sum, in which a value counts at every level.
const maxComputedBytesInAll = 4 * types.MaxComputedBytes

var errTooMuchComputed = cqlerr.Invalidf("The values computed for one statement or row come to more than the limit of %d MiB",
	maxComputedBytesInAll>>20)

// charge accounts for a value that was computed, and refuses it if it passes either bound.
func (env *Env) charge(value []byte) error {
	env.computedBytes += len(value)
	switch {
	case len(value) > types.MaxComputedBytes:
		return types.ErrTooLarge
	case env.computedBytes > maxComputedBytesInAll:
		return errTooMuchComputed
	}
	return nil
}

// evalAll pushes the nodes' values on env's stack. Unless it fails, the caller pops them.
func (env *Env) evalAll(nodes []node) ([][]byte, error) {
	base, size := len(env.stack), 0
	for _, n := range nodes {
		value, err := n.eval(env)
		if size += len(value); size > types.MaxComputedBytes {
			err = types.ErrTooLarge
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
