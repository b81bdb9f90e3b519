package expr

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Compiler compiles the expressions of one statement, in any order.
type Compiler struct {
	// Catalog resolves the user-defined types that type hints name.
	Catalog *schema.Catalog
	// Table is the one that the expressions are about. A batch sets it anew for each of its statements.
	Table *schema.Table

	variables []ColumnSpec
	markers   int // how many have been compiled
	// constants is where the expressions that need no execution are computed.
	constants Env
	// Choosing an overload tries each argument against each candidate, which without a memory of earlier
	// choices takes time exponential in the depth of the expression.
	resolved map[callSite]resolution
}

// Variables lists the bind variables met so far, indexed as the statement numbers its markers.
func (c *Compiler) Variables() []ColumnSpec { return c.variables }

// ConstantBytes is at least the size of the values that were computed while compiling, which the expressions keep.
func (c *Compiler) ConstantBytes() int { return c.constants.computedBytes }

// AllVariables is Variables once the whole statement is compiled. It refuses a marker that nothing receives, such as
// the first in USING TTL ? AND TTL ?, since that has no type to tell the client.
func (c *Compiler) AllVariables(statement syntax.Statement) ([]ColumnSpec, error) {
	for i := range statement.Markers() {
		if i >= len(c.variables) || c.variables[i].Type == nil {
			return nil, cqlerr.Invalidf("Bind marker number %d has no effect, as its clause is given twice: remove one", i+1)
		}
	}
	return c.variables, nil
}

// Term compiles a term whose value goes to a receiver of the given name and type. An anonymous marker takes
// that name, so pass what Cassandra reports: the column's name, or "[ttl]", "[timestamp]", "[limit]",
// "[per_partition_limit]", "[json]", "partition key token", "in(c)" (a list), "key(c)", "value(c)", "idx(c)",
// "c.field" or "(a,b)". Markers inside the term derive their names from it.
//
// An empty collection stays a collection of no elements: whether that means null is the caller's to decide.
func (c *Compiler) Term(term syntax.Expr, name string, receiver *types.Type) (*Expr, error) {
	compiled, err := scope{Compiler: c}.compile(term, name, receiver)
	if err != nil {
		return nil, err
	}
	return &Expr{Type: receiver, name: name, root: compiled.node}, nil
}

// scope is where an expression stands. In a term, the receiver's type flows down and picks among overloads.
// In a selector there is no receiver, and types flow up from columns and hints.
type scope struct {
	*Compiler
	selection   *Selection // nil in a term
	inAggregate bool
}

func (s scope) selecting() bool { return s.selection != nil }

// typed is a node with the type of its values.
type typed struct {
	node node
	typ  *types.Type
}

// compile compiles e for a receiver. Only in a selector may want be nil, or the result's type differ from it.
func (s scope) compile(e syntax.Expr, name string, want *types.Type) (typed, error) {
	switch e := e.(type) {
	case *syntax.Literal:
		return compileLiteral(e, name, want)
	case *syntax.Marker:
		return s.marker(e, name, want)
	case *syntax.List, *syntax.Set, *syntax.Map, *syntax.UserValue, *syntax.Tuple:
		return s.composite(e, name, want)
	case *syntax.Hint:
		return s.hint(e, name, want)
	case *syntax.Call, *syntax.Cast, *syntax.Binary, *syntax.Negate, *syntax.CountRows:
		return s.call(e, name, want)
	}
	if !s.selecting() {
		return typed{}, cqlerr.Invalidf("%s can only be selected: give %s a constant or a bind marker", e, name)
	}
	switch e := e.(type) {
	case *syntax.Column:
		return s.column(e)
	case *syntax.CellInfo:
		return s.cellInfo(e)
	default:
		return s.part(e)
	}
}

// operand compiles a part of a larger expression, which must suit want and cannot be left unset.
func (s scope) operand(e syntax.Expr, name string, want *types.Type) (typed, error) {
	compiled, err := s.compile(e, name, want)
	if err != nil {
		return typed{}, err
	}
	if want != nil && typeFit(compiled.typ, want) == noFit {
		return typed{}, mismatch(e, compiled.typ, name, want)
	}
	if m, ok := compiled.node.(*marker); ok {
		compiled.node = s.checkEarly(&required{m})
	}
	return compiled, nil
}

func (s scope) marker(e *syntax.Marker, name string, want *types.Type) (typed, error) {
	if want == nil {
		return typed{}, cannotInfer(e)
	}
	switch {
	case e.Name != "":
		name = e.Name
	case s.selecting():
		name = "[selection]"
	}
	if missing := e.Index + 1 - len(s.variables); missing > 0 {
		s.variables = append(s.variables, make([]ColumnSpec, missing)...)
	}
	s.variables[e.Index] = s.spec(name, want)
	s.markers++
	return typed{&marker{index: e.Index, name: name, typ: want}, want}, nil
}

func (c *Compiler) spec(name string, t *types.Type) ColumnSpec {
	return ColumnSpec{Keyspace: c.Table.Keyspace, Table: c.Table.Name, Name: name, Type: t}
}

func (s scope) hint(e *syntax.Hint, name string, want *types.Type) (typed, error) {
	hinted, err := s.resolveType(e.Type)
	if err != nil {
		return typed{}, err
	}
	if s.selecting() {
		compiled, err := s.operand(e.Value, "the type hint", hinted)
		return typed{s.conform(compiled, hinted), hinted}, err
	}
	if s.fit(e.Value, hinted) == noFit {
		return typed{}, cqlerr.Invalidf("Cannot cast value %s to type %s", e.Value, hinted)
	}
	if typeFit(hinted, want) == noFit {
		return typed{}, mismatch(e, hinted, name, want)
	}
	return s.compile(e.Value, name, want)
}

func (c *Compiler) resolveType(written *syntax.Type) (*types.Type, error) {
	t, err := ddl.ResolveType(c.Catalog, c.Table.Keyspace, written)
	if err != nil {
		return nil, err
	}
	return t.Freeze(), nil
}

// required is a bind marker that may not be left unset.
type required struct{ marker *marker }

func (r *required) eval(env *Env) ([]byte, error) {
	value, err := r.marker.eval(env)
	if IsUnset(value) {
		return nil, unsetError(r.marker.name)
	}
	return value, err
}

// reread reads one type's bytes as another's, such as a bigint as a time, for which they may be wrong.
type reread struct {
	node node
	typ  *types.Type
}

// conform makes a value that fits a type weakly one of that type.
func (c *Compiler) conform(from typed, to *types.Type) node {
	if from.node == nil || from.typ.SameValues(to) {
		return from.node
	}
	if _, ok := from.node.(constant); ok {
		return c.constants.fold(&reread{from.node, to})
	}
	return &reread{from.node, to}
}

func (r *reread) eval(env *Env) ([]byte, error) {
	value, err := r.node.eval(env)
	if err != nil {
		return nil, err
	}
	if r.typ.Kind == types.KindVarint && len(value) > 0 {
		return types.EncodeVarint(types.DecodeVarint(value)), nil // As a key it must have its shortest form.
	}
	return r.typ.Normalize(value)
}

func allConstant(nodes []node) bool {
	for _, n := range nodes {
		if _, ok := n.(constant); !ok {
			return false
		}
	}
	return true
}

// fold computes now a node whose operands are constants. A failure is left for the execution to report.
func (env *Env) fold(n node) node {
	if value, err := n.eval(env); err == nil {
		return constant(value)
	}
	return n
}

func cannotInfer(e syntax.Expr) error {
	return cqlerr.Invalidf("Cannot infer type for term %s: put a type hint before it, as in (int)1", e)
}

func mismatch(e syntax.Expr, has *types.Type, name string, want *types.Type) error {
	return cqlerr.Invalidf("Type error: cannot assign %s (type %s) to %s (type %s)", e, has, name, want)
}
