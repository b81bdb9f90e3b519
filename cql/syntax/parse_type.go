package syntax

import (
	"strconv"
	"strings"

	"flotilla/cql/types"
)

func (p *parser) dataType() *Type {
	defer p.ascend(p.descend())
	if p.isConstant(String) {
		return &Type{Custom: true, Name: p.literalConstant().Text}
	}
	if p.kind == wordToken {
		word, after := strings.ToLower(p.text), p.next()
		if after.is("<") {
			return p.genericType(word)
		}
		if types.ByName(word) != nil && !after.is(".") {
			p.advance()
			return &Type{Name: word}
		}
	}
	name := p.typeName()
	return &Type{User: true, Keyspace: name.Keyspace, Name: name.Name}
}

func (p *parser) genericType(name string) *Type {
	t := &Type{Name: name}
	switch {
	case p.accept("LIST", "<"), p.accept("SET", "<"):
		t.Args = []*Type{p.dataType()}
	case p.accept("FROZEN", "<"):
		at := p.lexer
		if t.Args = []*Type{p.dataType()}; !t.Args[0].User && len(t.Args[0].Args) == 0 {
			at.failf("frozen<> is only allowed on collections, tuples, and user-defined types, not on %s", t.Args[0])
		}
	case p.accept("MAP", "<"):
		key := p.dataType()
		p.expect(",")
		t.Args = []*Type{key, p.dataType()}
	case p.accept("TUPLE", "<"):
		t.Args = separated(p, ",", p.dataType)
	case p.accept("VECTOR", "<"):
		t.Args = []*Type{p.dataType()}
		p.expect(",")
		t.Dimension = int(p.integer(32, "the number of dimensions"))
	default:
		p.expected("list, set, map, tuple, vector or frozen before '<'")
	}
	p.expect(">")
	return t
}

func (p *parser) integer(bits int, what string) int64 {
	if !p.isConstant(Integer) {
		p.expected(what)
	}
	n, err := strconv.ParseInt(p.text, 10, bits)
	if err != nil {
		p.failf("%s does not fit in %d bits", what, bits)
	}
	p.advance()
	return n
}

func (p *parser) typeName() Name {
	var name Name
	if p.isName() && p.next().is(".") {
		name.Keyspace = p.name("a keyspace")
		p.advance()
	}
	if p.kind == wordToken && types.IsReservedForTypes(strings.ToLower(p.text)) {
		p.failf("%s is reserved; as the name of a user-defined type it needs double quotes", p.text)
	}
	name.Name = p.name("a type")
	return name
}
