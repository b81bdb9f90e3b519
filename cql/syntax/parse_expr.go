package syntax

import (
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
)

// A place says what an expression may hold.
type place uint8

const (
	inTerm       place = iota
	inAssignment       // a term that stops before "+ column"
	inSelector         // columns too
)

func (p *parser) term() Expr { return p.expression(inTerm) }

func (p *parser) expression(where place) Expr {
	defer p.ascend(p.descend())
	operands := where
	if where == inAssignment {
		operands = inTerm
	}
	sum := p.product(operands)
	for p.is("+") && (where != inAssignment || !p.next().isColumn()) || p.is("-") {
		sum = &Binary{Op: p.operator(), Left: sum, Right: p.product(operands)}
	}
	return sum
}

func (p *parser) product(where place) Expr {
	product := p.signed(where)
	for p.is("*") || p.is("/") || p.is("%") {
		product = &Binary{Op: p.operator(), Left: product, Right: p.signed(where)}
	}
	return product
}

func (p *parser) operator() byte {
	p.grow()
	op := p.text[0]
	p.advance()
	return op
}

func (p *parser) signed(where place) Expr {
	switch {
	case where != inSelector && p.accept("-"):
		return &Negate{Value: p.operand(where)}
	case where != inSelector:
		return p.operand(where)
	case p.accept("-"):
		defer p.ascend(p.descend())
		return &Negate{Value: p.signed(where)}
	}
	return p.parts(p.operand(where))
}

// parts reads the fields, elements and slices that a selector takes of a value.
func (p *parser) parts(of Expr) Expr {
	for {
		switch {
		case p.accept("."):
			of = &Field{Of: of, Name: p.field()}
		case p.accept("["):
			of = p.elementOrSlice(of)
			p.expect("]")
		default:
			return of
		}
		p.grow()
	}
}

func (p *parser) elementOrSlice(of Expr) Expr {
	if p.accept("..") {
		return &Slice{Of: of, To: p.term()}
	}
	key := p.term()
	switch {
	case !p.accept(".."):
		return &Element{Of: of, Key: key}
	case p.is("]"):
		return &Slice{Of: of, From: key}
	}
	return &Slice{Of: of, From: key, To: p.term()}
}

func (p *parser) operand(where place) Expr {
	switch {
	case p.kind == constantToken:
		return p.literalConstant()
	case p.isMarker():
		return p.marker()
	case p.accept("NULL"):
		return &Literal{Kind: Null}
	case p.accept("["):
		return &List{Elements: until(p, "]", func() Expr { return p.expression(where) })}
	case p.accept("{"):
		return p.braces(where)
	case p.accept("("):
		if !p.isHint(where) {
			return &Tuple{Elements: someUntil(p, ")", func() Expr { return p.expression(where) })}
		}
		defer p.ascend(p.descend())
		hint := p.dataType()
		p.expect(")")
		return &Hint{Type: hint, Value: p.operand(where)}
	case p.isCall():
		return p.call(where)
	case where == inSelector && (p.isName() || p.kind == wordToken && !p.is("FROM")):
		return &Column{Name: p.column()}
	case where == inSelector:
		p.expected("a column or a value")
	case p.isName():
		p.failf("expected a value, found the name %s; a string needs single quotes", p.found())
	}
	p.expected("a value")
	return nil
}

func (p *parser) literalConstant() *Literal {
	literal := &Literal{Kind: p.literal, Text: p.text}
	p.advance()
	return literal
}

func (l *lexer) isMarker() bool { return l.is("?") || l.is(":") }

func (p *parser) marker() *Marker {
	if len(p.markers) == maxMarkers {
		p.failWith(cqlerr.Invalid, "a statement may have at most %d bind markers", maxMarkers)
	}
	marker := &Marker{Index: len(p.markers)}
	if !p.accept("?") {
		p.expect(":")
		marker.Name = p.name("a bind marker")
	}
	p.markers = append(p.markers, marker)
	return marker
}

// isHint tells "(type) value" from a tuple, on the token after the parenthesis.
func (l *lexer) isHint(where place) bool {
	if l.kind != wordToken && l.kind != quotedToken && !l.isConstant(String) || l.is("NULL") {
		return false
	}
	after := l.next()
	if after.is("<") {
		return true
	}
	if after.is(".") {
		after = after.next().next()
	}
	if !after.is(")") {
		return false
	}
	if where != inSelector && l.kind != constantToken {
		return true
	}
	// Alone, (a) is a column and ('a') a string: only a value behind it makes it a type.
	value := after.next()
	return value.kind == constantToken ||
		value.is("?") || value.is("[") || value.is("{") || value.is("(") || value.is("NULL") || value.isCall() ||
		where == inSelector && (value.is(":") || value.isName() && !value.is("AS") && !value.is("PER"))
}

func (l *lexer) isCall() bool {
	if l.kind != wordToken && l.kind != quotedToken {
		return false
	}
	after := l.next()
	if after.is(".") {
		after = after.next().next()
	}
	return after.is("(") && (l.isName() || l.is("TOKEN"))
}

func (l *lexer) isColumn() bool { return l.isName() && !l.isCall() }

func (p *parser) call(where place) Expr {
	switch {
	case p.next().is("."):
	case p.accept("CAST", "("):
		value := p.expression(where)
		p.expect("AS")
		if p.kind != wordToken || types.ByName(strings.ToLower(p.text)) == nil {
			p.expected("a native type, such as text or int")
		}
		cast := &Cast{Value: value, Type: p.dataType()}
		p.expect(")")
		return cast
	case p.is("WRITETIME"), p.is("MAXWRITETIME"), p.is("TTL"):
		if where != inSelector {
			p.failf("%s can only be selected", p.text)
		}
		function := p.name("a function")
		p.expect("(")
		info := &CellInfo{Function: function, Of: p.parts(&Column{Name: p.column()})}
		p.expect(")")
		return info
	case where == inSelector && p.is("COUNT") && p.next().next().is("*"):
		p.expect("COUNT", "(", "*", ")")
		return &CountRows{}
	}
	function := p.functionName()
	p.expect("(")
	return &Call{Function: function, Args: until(p, ")", func() Expr { return p.expression(where) })}
}

func (p *parser) functionName() Name {
	var name Name
	if p.next().is(".") {
		name.Keyspace = p.name("a keyspace")
		p.advance()
	}
	if name.Name = "token"; !p.accept("TOKEN") {
		name.Name = p.name("a function")
	}
	return name
}

// braces reads a set, a map or a value of a user-defined type, after its opening brace.
func (p *parser) braces(where place) Expr {
	if p.accept("}") {
		return &Set{}
	}
	if where != inSelector && (p.isColumn() || p.kind == wordToken && !p.is("NULL") && p.next().is(":")) {
		return &UserValue{Fields: someUntil(p, "}", func() FieldValue {
			name := p.field()
			p.expect(":")
			return FieldValue{Name: name, Value: p.term()}
		})}
	}
	first := p.expression(where)
	// item gives first back once, so that the list can be read from its start.
	item := func() Expr {
		if read := first; read != nil {
			first = nil
			return read
		}
		return p.expression(where)
	}
	if !p.is(":") {
		return &Set{Elements: someUntil(p, "}", item)}
	}
	return mapOrUserValue(someUntil(p, "}", func() Entry {
		key := item()
		p.expect(":")
		return Entry{Key: key, Value: item()}
	}))
}

func mapOrUserValue(entries []Entry) Expr {
	var fields []FieldValue
	for _, entry := range entries {
		column, ok := entry.Key.(*Column)
		if !ok {
			return &Map{Entries: entries}
		}
		fields = append(fields, FieldValue{Name: column.Name, Value: entry.Value})
	}
	return &UserValue{Fields: fields}
}
