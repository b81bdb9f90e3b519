package expr

import (
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// slot is one part of a collection, vector, tuple or UDT literal.
type slot struct {
	expr syntax.Expr // nil for a field that is left out
	typ  *types.Type
}

// parenthesized returns what is inside e, if for this receiver e is parentheses and not a tuple of one.
func parenthesized(e syntax.Expr, to *types.Type) (syntax.Expr, bool) {
	if tuple, ok := e.(*syntax.Tuple); ok && len(tuple.Elements) == 1 && to.Kind != types.KindTuple {
		return tuple.Elements[0], true
	}
	return nil, false
}

// slots lays a literal out in the order of to.Join, or says why it does not have the shape of that type.
func (s scope) slots(e syntax.Expr, to *types.Type) (slots []slot, problem string) {
	repeat := func(elements []syntax.Expr) []slot {
		slots := make([]slot, len(elements))
		for i, element := range elements {
			slots[i] = slot{element, to.Params[0]}
		}
		return slots
	}
	switch e := e.(type) {
	case *syntax.List:
		if to.Kind == types.KindVector && len(e.Elements) != to.Dimension {
			return nil, "its length is " + strconv.Itoa(len(e.Elements))
		}
		if to.Kind == types.KindList || to.Kind == types.KindVector {
			return repeat(e.Elements), ""
		}
		return nil, "[...] is a list or a vector"
	case *syntax.Set:
		if to.Kind == types.KindSet || to.Kind == types.KindMap && len(e.Elements) == 0 {
			return repeat(e.Elements), ""
		}
		return nil, "{...} without colons is a set"
	case *syntax.Map:
		if to.Kind != types.KindMap {
			return nil, "{key: value} is a map"
		}
		for _, entry := range e.Entries {
			slots = append(slots, slot{entry.Key, to.Params[0]}, slot{entry.Value, to.Params[1]})
		}
	case *syntax.UserValue:
		return s.fieldSlots(e, to)
	case *syntax.Tuple:
		if to.Kind != types.KindTuple && to.Kind != types.KindUDT {
			return nil, "(...) is a tuple"
		}
		if len(e.Elements) > len(to.Params) {
			return nil, "it has too many elements"
		}
		for i, element := range e.Elements {
			slots = append(slots, slot{element, to.Params[i]})
		}
	}
	return slots, ""
}

func (s scope) fieldSlots(e *syntax.UserValue, to *types.Type) (slots []slot, problem string) {
	if to.Kind == types.KindMap && s.selecting() {
		for _, field := range e.Fields {
			slots = append(slots, slot{&syntax.Column{Name: field.Name}, to.Params[0]}, slot{field.Value, to.Params[1]})
		}
		return slots, ""
	}
	if to.Kind != types.KindUDT {
		return nil, "{name: value} is a user-defined type, and a map's text keys need single quotes"
	}
	slots = make([]slot, len(to.Params))
	for _, field := range e.Fields {
		switch i := to.FieldIndex(field.Name); {
		case i < 0:
			return nil, "Unknown field '" + field.Name + "'; the fields are " + strings.Join(to.Fields, ", ")
		case slots[i].expr != nil && mayHoldMarker(slots[i].expr):
			return nil, "field '" + field.Name + "' is given twice" // The marker would have no receiver.
		default:
			slots[i] = slot{field.Value, to.Params[i]}
		}
	}
	return slots, ""
}

func mayHoldMarker(e syntax.Expr) bool {
	_, isConstant := e.(*syntax.Literal)
	return !isConstant
}

func (s scope) compositeFit(e syntax.Expr, to *types.Type) fit {
	if inner, ok := parenthesized(e, to); ok {
		return s.fit(inner, to)
	}
	slots, problem := s.slots(e, to)
	if problem != "" {
		return noFit
	}
	worst := exactFit
	if len(slots) == 0 || to.Kind == types.KindTuple || to.Kind == types.KindUDT {
		worst = weakFit
	}
	for _, slot := range slots {
		if slot.expr != nil {
			worst = min(worst, s.fit(slot.expr, slot.typ))
		}
	}
	return worst
}

func (s scope) composite(e syntax.Expr, name string, want *types.Type) (typed, error) {
	if want == nil || s.selecting() && want.Kind == types.KindBlob {
		if exact := s.exactType(e); exact != nil {
			want = exact
		} else if want == nil {
			return typed{}, cannotInfer(e)
		}
	}
	if inner, ok := parenthesized(e, want); ok {
		return s.compile(inner, name, want)
	}
	slots, problem := s.slots(e, want)
	if problem != "" {
		return typed{}, cqlerr.Invalidf("Invalid literal for %s of type %s: %s", name, want, problem)
	}
	if s.selecting() && (want.Kind == types.KindSet || want.Kind == types.KindMap) && want.Params[0].UsesDuration() {
		return typed{}, cqlerr.Invalidf("Durations have no order, so %s cannot be a %s", e, want)
	}
	built := &builder{typ: want, name: name, parts: make([]node, len(slots))}
	built.nullable = want.Kind == types.KindTuple || want.Kind == types.KindUDT || s.selecting() && want.IsCollection()
	names, markers := slotNames(name, want), s.markers
	for i, slot := range slots {
		part, err := s.slot(slot, names[i%len(names)], want)
		if err != nil {
			return typed{}, err
		}
		built.parts[i] = part
	}
	if s.markers > markers && want.IsCollection() && !s.selecting() {
		return typed{}, cqlerr.Invalidf("Bind variables are not supported inside collection literals: bind the whole of %s", name)
	}
	if !allConstant(built.parts) {
		return typed{built, want}, nil
	}
	value, err := built.eval(&s.constants)
	return typed{constant(value), want}, err
}

func (s scope) slot(slot slot, name string, whole *types.Type) (node, error) {
	if slot.expr == nil {
		return constant(nil), nil
	}
	compile := s.operand
	if whole.Kind == types.KindUDT && whole.MultiCell() && !s.selecting() {
		compile = s.compile // Each field is a cell, which may be left unset.
	}
	part, err := compile(slot.expr, name, slot.typ)
	return s.conform(part, slot.typ), err
}

// slotNames returns the names of the receivers inside one, which repeat for a collection or a vector.
func slotNames(name string, t *types.Type) []string {
	switch t.Kind {
	case types.KindMap:
		return []string{"key(" + name + ")", "value(" + name + ")"}
	case types.KindTuple, types.KindUDT:
		names := make([]string, len(t.Params))
		for i := range names {
			if t.Kind == types.KindUDT {
				names[i] = name + "." + t.Fields[i]
			} else {
				names[i] = name + "[" + strconv.Itoa(i) + "]"
			}
		}
		return names
	}
	return []string{"value(" + name + ")"}
}

// builder joins the values of its parts.
type builder struct {
	typ      *types.Type
	name     string
	parts    []node
	nullable bool
}

// takesEmptyForNull is true of a vector, unless the empty value is an ordinary one of its elements' type.
func (b *builder) takesEmptyForNull() bool {
	return b.typ.Kind == types.KindVector && !b.typ.Params[0].IsString() && b.typ.Params[0].Kind != types.KindBlob
}

func (b *builder) eval(env *Env) ([]byte, error) {
	parts, err := env.evalAll(b.parts)
	if err != nil {
		return nil, err
	}
	defer env.pop(parts)
	for i, part := range parts {
		if IsUnset(part) {
			parts[i] = nil
		}
		if (parts[i] == nil || b.takesEmptyForNull() && len(part) == 0) && !b.nullable {
			return nil, cqlerr.Invalidf("null is not supported inside collections and vectors: remove it from %s", b.name)
		}
	}
	value := b.typ.Join(parts)
	if err := env.charge(value); err != nil {
		return nil, err
	}
	if b.typ.Kind == types.KindVector { // An empty element of a fixed-width type would leave it short.
		return value, b.typ.Validate(value)
	}
	return value, nil
}
