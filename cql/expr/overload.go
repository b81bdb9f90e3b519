package expr

import (
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

type callSite struct {
	call     syntax.Expr
	receiver *types.Type
}

type resolution struct {
	function *function
	err      error
}

// resolve picks the function that e calls. receiver may be nil, and counts only in a term.
func (s scope) resolve(e syntax.Expr, receiver *types.Type) (*function, error) {
	if s.selecting() {
		receiver = nil
	}
	site := callSite{e, receiver}
	found, ok := s.resolved[site]
	if !ok {
		found.function, found.err = s.lookUp(invocationOf(e), receiver)
		if s.resolved == nil {
			s.resolved = map[callSite]resolution{}
		}
		s.resolved[site] = found
	}
	return found.function, found.err
}

func (s scope) lookUp(call invocation, receiver *types.Type) (*function, error) {
	if s.selecting() {
		for _, arg := range call.args {
			if err := s.fault(arg); err != nil {
				return nil, err
			}
		}
	}
	if cast, ok := call.expr.(*syntax.Cast); ok && s.selecting() {
		from, to := s.exactType(cast.Value), types.ByName(cast.Type.Name)
		if from == nil {
			return nil, cannotInfer(cast.Value)
		}
		if from.Kind == to.Kind {
			return &function{params: params(from), result: to}, nil
		}
	}
	if instantiate, ok := builtins().templates[call.name]; ok {
		f, err := instantiate(s, call, receiver)
		if err != nil {
			return nil, err
		}
		f.generic = true
		return f, s.checkArguments(call, f)
	}
	switch candidates := builtins().overloads[call.name]; len(candidates) {
	case 0:
		return nil, unknownFunction(call)
	case 1:
		return candidates[0], s.checkArguments(call, candidates[0])
	default:
		return s.choose(call, candidates, receiver)
	}
}

// fault returns what is wrong with an argument in a selector, where that would otherwise be reported as a
// failure to choose among overloads.
func (s scope) fault(arg syntax.Expr) (err error) {
	switch arg := arg.(type) {
	case *syntax.Column:
		_, err = s.Table.FindColumn(arg.Name)
	case *syntax.Hint:
		_, err = s.resolveType(arg.Type)
	case *syntax.Call, *syntax.Cast, *syntax.Binary, *syntax.Negate:
		_, err = s.resolve(arg, nil)
	case *syntax.CellInfo:
		err = s.fault(arg.Of)
	case *syntax.Tuple:
		if len(arg.Elements) == 1 {
			err = s.fault(arg.Elements[0])
		}
	case *syntax.Field, *syntax.Element, *syntax.Slice:
		if whole := s.exactType(wholeOf(arg)); whole != nil {
			_, err = partType(arg, whole)
		} else {
			err = s.fault(wholeOf(arg))
		}
	}
	return err
}

// renamed holds functions that Cassandra 5.0 removed, and what took their place.
var renamed = map[string]string{"dateof": "to_timestamp", "unixtimestampof": "to_unix_timestamp"}

func unknownFunction(call invocation) error {
	if cast, ok := call.expr.(*syntax.Cast); ok {
		return cqlerr.Invalidf("%s cannot be cast to %s: nothing can", cast.Value, cast.Type)
	}
	if successor, ok := renamed[call.name]; ok {
		return cqlerr.Invalidf("Unknown function %s: use %s", call.name, successor)
	}
	return cqlerr.Invalidf("Unknown function %s: only the built-in functions exist", call.name)
}

func (s scope) checkArguments(call invocation, f *function) error {
	if err := call.takes(len(f.params), len(f.params)); err != nil {
		return err
	}
	for i, arg := range call.args {
		if s.fit(arg, f.params[i]) == noFit {
			return call.wrongArgument(i, "of type "+f.params[i].String())
		}
	}
	return nil
}

func (c invocation) takes(least, most int) error {
	if least <= len(c.args) && len(c.args) <= most {
		return nil
	}
	wanted := strconv.Itoa(least)
	if most > least {
		wanted += " or " + strconv.Itoa(most)
	}
	return cqlerr.Invalidf("Invalid number of arguments in call to function %s: it takes %s, not %d", c.name, wanted, len(c.args))
}

func (c invocation) wrongArgument(i int, wanted string) error {
	return cqlerr.Invalidf("Type error: %s cannot be argument %d of %s, which must be %s", c.args[i], i+1, c.name, wanted)
}

// argumentType returns the type of a template's argument, or else fallback unless that is nil.
func (s scope) argumentType(call invocation, i int, fallback *types.Type) (*types.Type, error) {
	if t := s.likelyType(call.args[i]); t != nil {
		return t, nil
	}
	if fallback == nil {
		return nil, cannotInfer(call.args[i])
	}
	return fallback, nil
}

// soleArgumentType is argumentType for a template that takes one argument.
func (s scope) soleArgumentType(call invocation, fallback *types.Type) (*types.Type, error) {
	if err := call.takes(1, 1); err != nil {
		return nil, err
	}
	return s.argumentType(call, 0, fallback)
}

// choose takes the overload that fits exactly, or else the only one that fits.
func (s scope) choose(call invocation, candidates []*function, receiver *types.Type) (*function, error) {
	var fitting []*function
	for _, f := range candidates {
		if len(f.params) != len(call.args) || receiver != nil && typeFit(f.result, receiver) == noFit {
			continue
		}
		worst := exactFit
		for i := 0; i < len(call.args) && worst != noFit; i++ {
			worst = min(worst, s.fit(call.args[i], f.params[i]))
		}
		switch worst {
		case exactFit:
			return f, nil
		case weakFit:
			fitting = append(fitting, f)
		}
	}
	switch len(fitting) {
	case 0:
		return nil, noOverload(call, candidates, receiver)
	case 1:
		return fitting[0], nil
	}
	// Constants that could be many kinds of number become the receiver's kind.
	if _, operator := call.expr.(*syntax.Binary); operator && receiver != nil && !slices.ContainsFunc(call.args, isMarker) {
		for _, f := range fitting {
			if f.params[0].Kind == receiver.Kind && f.params[1].Kind == receiver.Kind {
				return f, nil
			}
		}
	}
	return nil, cqlerr.Invalidf("Ambiguous types in %s: put a type hint before each marker or constant, as in (int)?", call.expr)
}

func isMarker(e syntax.Expr) bool {
	_, ok := e.(*syntax.Marker)
	return ok
}

func noOverload(call invocation, candidates []*function, receiver *types.Type) error {
	var wanted string
	if receiver != nil {
		wanted = " to give a value of type " + receiver.String()
	}
	switch e := call.expr.(type) {
	case *syntax.Binary:
		return cqlerr.Invalidf("The '%c' operation is not supported between %s and %s%s", e.Op, e.Left, e.Right, wanted)
	case *syntax.Negate:
		return cqlerr.Invalidf("%s cannot be negated%s", e.Value, wanted)
	case *syntax.Cast:
		return cqlerr.Invalidf("%s cannot be cast to %s%s", e.Value, e.Type, wanted)
	}
	signatures := make([]string, len(candidates))
	for i, f := range candidates {
		signatures[i] = "(" + strings.Join(typeNames(f.params), ", ") + ") -> " + f.result.String()
	}
	return cqlerr.Invalidf("No form of %s fits %s%s. Its forms are: %s", call.name, call.expr, wanted, strings.Join(signatures, ", "))
}
