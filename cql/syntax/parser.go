package syntax

import (
	"math"
	"strings"
	"unicode/utf8"

	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
)

const (
	// MaxStatementBytes is the most that Cassandra takes in one message by default.
	MaxStatementBytes = 16 << 20
	// MaxDepth bounds the height of an expression or a type, and so every recursion over one. Each operator
	// of a chain counts as a level.
	MaxDepth = 500
	// The native protocol counts values in 16 bits.
	maxMarkers = math.MaxUint16
)

// Parse reads one statement, which may end in semicolons. Its errors are *cqlerr.Error.
func Parse(text string) (Statement, error) {
	return parse(text, func(p *parser) Statement {
		s := p.statement()
		s.setMarkers(p.markers)
		if p.accept(";") {
			for p.accept(";") {
			}
			if p.kind != endToken {
				p.failf("found %s after the semicolon; send one statement at a time, or a batch", p.found())
			}
		}
		return s
	})
}

// ParseTerm reads a term on its own.
func ParseTerm(text string) (Expr, error) { return parse(text, (*parser).term) }

func parse[T any](text string, rule func(*parser) T) (result T, err error) {
	if len(text) > MaxStatementBytes {
		return result, cqlerr.Invalidf("the statement has %d bytes, over the limit of %d; split it",
			len(text), MaxStatementBytes)
	}
	if !utf8.ValidString(text) {
		return result, cqlerr.Protocolf("the statement is not valid UTF-8")
	}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught.err
		default:
			panic(caught)
		}
	}()
	p := &parser{source: text}
	p.advance()
	parsed := rule(p)
	if p.kind != endToken {
		p.expected("the end of the statement")
	}
	return parsed, nil
}

type parser struct {
	lexer
	markers []*Marker
	// depth is the nesting at the current token; height is how deep the current expression reaches so far.
	depth, height int
}

func (p *parser) statement() Statement {
	switch {
	case p.accept("SELECT"):
		return p.selectStatement()
	case p.is("INSERT"), p.is("UPDATE"), p.is("DELETE"):
		return p.modifier()
	case p.accept("BEGIN"):
		return p.batch()
	case p.accept("USE"):
		return &Use{Keyspace: p.name("a keyspace")}
	case p.accept("TRUNCATE"):
		p.acceptTable()
		return &Truncate{Table: p.qualifiedName("a table")}
	case p.accept("CREATE"):
		return p.create()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("DESCRIBE"), p.accept("DESC"):
		return p.describe()
	case p.accept("GRANT"):
		return p.grant(false)
	case p.accept("REVOKE"):
		return p.grant(true)
	case p.accept("LIST"):
		return p.listAccess()
	case p.accept("ADD") && p.is("IDENTITY"):
		p.refuseIdentities()
	}
	p.expected("a statement, such as SELECT, INSERT, UPDATE, DELETE or CREATE")
	return nil
}

// is reports whether the token is the given symbol, or the given keyword in any case.
func (l *lexer) is(text string) bool {
	if len(l.text) != len(text) {
		return false
	}
	return l.kind == symbolToken && l.text == text || l.kind == wordToken && strings.EqualFold(l.text, text)
}

func (l *lexer) isConstant(kind LiteralKind) bool {
	return l.kind == constantToken && l.literal == kind
}

// isName reports whether the token can name something.
func (l *lexer) isName() bool {
	return l.kind == quotedToken || l.kind == wordToken && !types.IsReserved(strings.ToLower(l.text))
}

// next returns a lexer on the following token.
func (l *lexer) next() *lexer {
	ahead := *l
	ahead.advance()
	return &ahead
}

// accept passes the token if it is the first of a phrase, whose rest must then follow.
func (p *parser) accept(first string, rest ...string) bool {
	if !p.is(first) {
		return false
	}
	p.advance()
	p.expect(rest...)
	return true
}

func (p *parser) expect(phrase ...string) {
	for _, text := range phrase {
		if !p.is(text) {
			if !isLetter(text[0]) {
				text = "'" + text + "'"
			}
			p.expected(text)
		}
		p.advance()
	}
}

func (p *parser) acceptTable() bool    { return p.accept("TABLE") || p.accept("COLUMNFAMILY") }
func (p *parser) acceptKeyspace() bool { return p.accept("KEYSPACE") || p.accept("SCHEMA") }
func (p *parser) ifExists() bool       { return p.accept("IF", "EXISTS") }
func (p *parser) ifNotExists() bool    { return p.accept("IF", "NOT", "EXISTS") }

// name reads the name of what, such as "a table".
func (p *parser) name(what string) string {
	name := p.text
	switch {
	case p.kind == wordToken:
		if name = strings.ToLower(name); types.IsReserved(name) {
			p.failf(`expected the name of %s, found the reserved word %s; as a name it needs quotes: "%s"`,
				what, p.text, name)
		}
	case p.is("?") || p.is(":"):
		p.failf("a bind marker cannot stand for the name of %s", what)
	case p.kind != quotedToken || name == "":
		p.expected("the name of " + what)
	}
	p.advance()
	return name
}

func (p *parser) column() string { return p.name("a column") }
func (p *parser) field() string  { return p.name("a field") }

func (p *parser) qualifiedName(what string) Name {
	name := p.name(what)
	if p.accept(".") {
		return Name{Keyspace: name, Name: p.name(what)}
	}
	return Name{Name: name}
}

// constant reads the text of a constant of the given kind.
func (p *parser) constant(kind LiteralKind, what string) string {
	if !p.isConstant(kind) {
		p.expected(what)
	}
	text := p.text
	p.advance()
	return text
}

// separated reads one or more items.
func separated[T any](p *parser, separator string, item func() T) []T {
	first := item()
	if !p.is(separator) {
		return []T{first}
	}
	items := append(make([]T, 0, 4), first)
	for p.accept(separator) {
		items = append(items, item())
	}
	return items
}

// until reads any number of items between commas, and then the closing symbol.
func until[T any](p *parser, closing string, item func() T) []T {
	if p.accept(closing) {
		return nil
	}
	return someUntil(p, closing, item)
}

// someUntil is until for one item or more.
func someUntil[T any](p *parser, closing string, item func() T) []T {
	items := separated(p, ",", item)
	if !p.accept(closing) {
		p.expected("',' or '" + closing + "'")
	}
	return items
}

func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	return someUntil(p, ")", item)
}

// descend enters a level of nesting, and returns what ascend needs to leave it.
func (p *parser) descend() (outerHeight int) {
	outerHeight = p.height
	p.height = p.depth
	p.depth++
	p.grow()
	return outerHeight
}

func (p *parser) ascend(outerHeight int) {
	p.depth--
	p.height = max(p.height, outerHeight)
}

// grow accounts for a node that takes what was read so far as its child.
func (p *parser) grow() {
	if p.height++; p.height > MaxDepth {
		p.failWith(cqlerr.Invalid, "brackets and operators are nested more than %d deep", MaxDepth)
	}
}
