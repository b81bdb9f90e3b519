package expr

import (
	"slices"
	"sort"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// wholeOf returns what a field, element or slice is selected from.
func wholeOf(e syntax.Expr) syntax.Expr {
	var whole syntax.Expr
	switch e := e.(type) {
	case *syntax.Field:
		whole = e.Of
	case *syntax.Element:
		whole = e.Of
	case *syntax.Slice:
		whole = e.Of
	}
	if parentheses, ok := whole.(*syntax.Tuple); ok && len(parentheses.Elements) == 1 {
		return parentheses.Elements[0]
	}
	return whole
}

func partType(e syntax.Expr, whole *types.Type) (*types.Type, error) {
	if field, ok := e.(*syntax.Field); ok {
		if whole.Kind != types.KindUDT {
			return nil, cqlerr.Invalidf("Invalid field selection: %s of type %s is not a user type", field.Of, whole)
		}
		i := whole.FieldIndex(field.Name)
		if i < 0 {
			return nil, cqlerr.Invalidf("%s of type %s has no field %s; its fields are %s",
				field.Of, whole, field.Name, strings.Join(whole.Fields, ", "))
		}
		return whole.Params[i], nil
	}
	if whole.Kind != types.KindSet && whole.Kind != types.KindMap {
		return nil, cqlerr.Invalidf("Invalid selection %s: only sets and maps have elements and slices to select, and %s is of type %s",
			e, wholeOf(e), whole)
	}
	if _, ok := e.(*syntax.Slice); ok {
		return whole, nil
	}
	return whole.Params[len(whole.Params)-1], nil
}

// part selects a UDT's field, or an element or a slice of a set or a map.
type part struct {
	whole typed
	field int
	// from and to are the inclusive ends of a slice, where Unset is no limit, or both an element's key.
	from, to node
	slice    bool
}

func (s scope) part(e syntax.Expr) (typed, error) {
	whole, err := s.operand(wholeOf(e), "", nil)
	if err != nil {
		return typed{}, err
	}
	t, err := partType(e, whole.typ)
	if err != nil {
		return typed{}, err
	}
	p := &part{whole: whole}
	keyName := slotNames(s.title(wholeOf(e)), whole.typ)[0]
	switch e := e.(type) {
	case *syntax.Field:
		p.field = whole.typ.FieldIndex(e.Name)
	case *syntax.Element:
		var key typed
		key, err = scope{Compiler: s.Compiler}.compile(e.Key, keyName, whole.typ.Params[0])
		p.from = s.checkEarly(&elementKey{key.node, e})
		p.to = p.from
	case *syntax.Slice:
		p.slice = true
		if p.from, err = s.sliceEnd(e.From, keyName, whole.typ); err == nil {
			p.to, err = s.sliceEnd(e.To, keyName, whole.typ)
		}
	}
	return typed{p, t}, err
}

func (s scope) sliceEnd(e syntax.Expr, name string, whole *types.Type) (node, error) {
	if e == nil {
		return constant(Unset), nil
	}
	end, err := scope{Compiler: s.Compiler}.compile(e, name, whole.Params[0])
	return s.checkEarly(sliceEnd{end.node}), err
}

// elementKey refuses a null and an unset value.
type elementKey struct {
	node    node
	element *syntax.Element
}

func (k *elementKey) eval(env *Env) ([]byte, error) {
	switch value, err := k.node.eval(env); {
	case err != nil:
		return nil, err
	case IsUnset(value):
		return nil, unsetError("the key in " + k.element.String())
	case value == nil:
		return nil, cqlerr.Invalidf("Invalid null value for the key in %s", k.element)
	default:
		return value, nil
	}
}

// sliceEnd refuses a null.
type sliceEnd struct{ node node }

func (e sliceEnd) eval(env *Env) ([]byte, error) {
	value, err := e.node.eval(env)
	if value == nil && err == nil {
		return nil, cqlerr.Invalidf("Invalid null value for the end of a slice: leave it out for no limit")
	}
	return value, err
}

// selected is the items [from, to) of a value, and their parts: two for each of a map's items, else one.
type selected struct {
	from, to int
	parts    [][]byte
	null     bool // the whole value is
}

// locate's result is valid until env next splits a value.
func (p *part) locate(env *Env) (selected, error) {
	t := p.whole.typ
	whole, err := p.whole.node.eval(env)
	if err != nil || len(whole) == 0 {
		return selected{null: true}, err
	}
	if t.Kind == types.KindUDT {
		if field := env.split(t, whole)[p.field : p.field+1]; field[0] != nil {
			return selected{from: p.field, to: p.field + 1, parts: field}, nil
		}
		return selected{}, nil
	}
	low, err := p.from.eval(env)
	if err != nil {
		return selected{}, err
	}
	high, err := p.to.eval(env)
	if err != nil {
		return selected{}, err
	}
	parts, stride := env.split(t, whole), len(t.Params)
	from, to := 0, len(parts)/stride
	if !IsUnset(high) {
		to = sort.Search(to, func(i int) bool { return t.Params[0].Compare(parts[i*stride], high) > 0 })
	}
	if !IsUnset(low) {
		from = sort.Search(to, func(i int) bool { return t.Params[0].Compare(parts[i*stride], low) >= 0 })
	}
	return selected{from: from, to: to, parts: parts[from*stride : to*stride]}, nil
}

func (p *part) eval(env *Env) ([]byte, error) {
	found, err := p.locate(env)
	switch {
	case err != nil || found.null:
		return nil, err
	case p.slice && (len(found.parts) > 0 || p.whole.typ.Frozen):
		return p.whole.typ.Join(found.parts), nil
	case len(found.parts) == 0:
		return nil, nil
	}
	return found.parts[len(found.parts)-1], nil
}

// partStamps narrows the write times or TTLs of a value to those of one of its parts.
type partStamps struct {
	part *part
	// whole is a list if the value has many cells, and else the stamp that all its parts share.
	whole typed
}

func (p *partStamps) eval(env *Env) ([]byte, error) {
	stamps, err := p.whole.node.eval(env)
	if err != nil || stamps == nil {
		return nil, err
	}
	found, err := p.part.locate(env)
	switch {
	case err != nil || found.from == found.to:
		return nil, err
	case p.whole.typ.Kind != types.KindList:
		return stamps, nil
	case p.part.slice:
		return p.whole.typ.Join(env.split(p.whole.typ, stamps)[found.from:found.to]), nil
	}
	return env.split(p.whole.typ, stamps)[found.from], nil
}

// latest picks the greatest of a list of write times.
type latest struct{ list typed }

func (l latest) eval(env *Env) ([]byte, error) {
	value, err := l.list.node.eval(env)
	if stamps := env.split(l.list.typ, value); err == nil && len(stamps) > 0 {
		return slices.MaxFunc(stamps, types.Bigint.Compare), nil
	}
	return nil, err
}
