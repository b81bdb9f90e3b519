package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// body computes a function. An error that is no *cqlerr.Error reaches the client as a FunctionFailure.
type body func(env *Env, args [][]byte) ([]byte, error)

// function is one signature of a built-in function, operator or cast.
type function struct {
	params []*types.Type
	result *types.Type
	body   body

	// Unless seesNull, a null argument, or an empty one that is no string or blob, makes the result null.
	seesNull  bool
	volatile  bool // it may return another value each time
	monotonic bool // the result never falls as the first argument rises
	generic   bool // a template made it for one call

	aggregate bool // it has fold instead of body
	fold      partition.FoldKind
}

// template makes the function for one call, from its arguments' types. receiver may be nil.
type template func(s scope, call invocation, receiver *types.Type) (*function, error)

// library holds the functions by name: each has either overloads or a template.
type library struct {
	overloads map[string][]*function
	templates map[string]template
}

var builtins func() *library

func init() { // Templates resolve their arguments, so a plain initializer would refer to itself.
	builtins = sync.OnceValue(func() *library {
		l := &library{overloads: map[string][]*function{}, templates: map[string]template{}}
		l.addOperators()
		l.addCasts()
		l.addMath()
		l.addTime()
		l.addEncodings()
		l.addCollections()
		l.addSimilarities()
		l.addMasks()
		l.addAggregates()
		return l
	})
}

// spellings returns a function's name, and the one without underscores that it had before Cassandra 5.0.
func spellings(name string) []string { return []string{name, strings.ReplaceAll(name, "_", "")} }

func (l *library) add(f *function, names ...string) {
	for _, name := range names {
		l.overloads[name] = append(l.overloads[name], f)
	}
}

func (l *library) addTemplate(t template, names ...string) {
	for _, name := range names {
		l.templates[name] = t
	}
}

func params(ts ...*types.Type) []*types.Type { return ts }

// unary adapts a conversion that cannot fail.
func unary(convert func(value []byte) []byte) body {
	return func(_ *Env, args [][]byte) ([]byte, error) { return convert(args[0]), nil }
}

func identity(value []byte) []byte { return value }

// invocation is a call, an operator or a cast, under the function's name.
type invocation struct {
	expr syntax.Expr
	name string
	args []syntax.Expr
}

var operatorNames = map[byte]string{
	'+': "_add", '*': "_multiply", '/': "_divide", '%': "_modulo",
	'-': "_substract", //nolint:misspell // Cassandra's spelling, which clients see in the names of bind variables.
}

const (
	negationName  = "_negate"
	countRowsName = "count_rows"
)

func invocationOf(e syntax.Expr) invocation {
	switch e := e.(type) {
	case *syntax.Binary:
		return invocation{e, operatorNames[e.Op], []syntax.Expr{e.Left, e.Right}}
	case *syntax.Negate:
		return invocation{e, negationName, []syntax.Expr{e.Value}}
	case *syntax.Cast:
		return invocation{e, castName(types.ByName(e.Type.Name)), []syntax.Expr{e.Value}}
	case *syntax.Call:
		if keyspace := e.Function.Keyspace; keyspace != "" && keyspace != "system" {
			return invocation{e, e.Function.String(), e.Args}
		}
		if e.Function.Name != "count" || len(e.Args) != 1 || !isValueLiteral(e.Args[0]) {
			return invocation{e, e.Function.Name, e.Args}
		}
	}
	return invocation{expr: e, name: countRowsName}
}

func isValueLiteral(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.Kind != syntax.Null
}

func (s scope) call(e syntax.Expr, name string, want *types.Type) (typed, error) {
	f, err := s.resolve(e, want)
	if err != nil {
		return typed{}, err
	}
	called := invocationOf(e)
	if f.aggregate {
		return s.aggregate(called, f)
	}
	if !s.selecting() && typeFit(f.result, want) == noFit {
		return typed{}, mismatch(e, f.result, name, want)
	}
	applied := &application{function: f, name: called.name, source: e, args: make([]node, len(called.args))}
	for i, arg := range called.args {
		compiled, err := s.operand(arg, called.argumentName(i), f.params[i])
		if err != nil {
			return typed{}, err
		}
		applied.args[i] = compiled.node
	}
	result := typed{applied, f.result}
	switch {
	case f.body == nil: // a cast to the type that the value has
		result.node = applied.args[0]
	case !f.volatile && allConstant(applied.args):
		result.node = s.checkEarly(s.constants.fold(applied))
	}
	if s.selecting() {
		return result, nil
	}
	return typed{s.conform(result, want), want}, nil
}

func (c invocation) argumentName(i int) string {
	return "arg" + strconv.Itoa(i) + "(system." + strings.ToLower(c.name) + ")"
}

// application calls a scalar function.
type application struct {
	*function
	name   string
	source syntax.Expr
	args   []node
}

func (a *application) eval(env *Env) ([]byte, error) {
	args, err := env.evalAll(a.args)
	if err != nil {
		return nil, err
	}
	defer env.pop(args)
	if !a.seesNull {
		for i, arg := range args {
			if isAbsent(a.params[i], arg) {
				return nil, nil
			}
		}
	}
	result, err := a.body(env, args)
	if err != nil {
		return nil, a.failure(err)
	}
	if err := env.charge(result); err != nil {
		return nil, err
	}
	if a.result.Kind == types.KindVarint || a.result.Kind == types.KindDecimal {
		return result, a.result.Validate(result) // It may have outgrown its type's limit.
	}
	return result, nil
}

// isAbsent reports whether a value is null, or is empty in a type that gives that no meaning.
func isAbsent(t *types.Type, value []byte) bool {
	return len(value) == 0 && (value == nil || !t.IsString() && t.Kind != types.KindBlob)
}

func (a *application) failure(err error) error {
	if _, coded := errors.AsType[*cqlerr.Error](err); coded {
		return err
	}
	return &cqlerr.Error{
		Code:          cqlerr.FunctionFailure,
		Message:       fmt.Sprintf("%s failed: %v", a.source, err),
		Keyspace:      "system",
		Name:          a.name,
		ArgumentTypes: typeNames(a.params),
	}
}

func typeNames(ts []*types.Type) []string {
	names := make([]string, len(ts))
	for i, t := range ts {
		names[i] = t.String()
	}
	return names
}
