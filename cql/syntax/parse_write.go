package syntax

import "flotilla/cql/types"

func (p *parser) modifier() Modifier {
	switch {
	case p.accept("INSERT", "INTO"):
		return p.insert()
	case p.accept("UPDATE"):
		return p.update()
	case p.accept("DELETE"):
		return p.delete()
	}
	p.expected("INSERT, UPDATE, DELETE or APPLY BATCH")
	return nil
}

func (p *parser) insert() *Insert {
	s := &Insert{}
	s.Table = p.qualifiedName("a table")
	if p.accept("JSON") {
		if p.isMarker() {
			s.JSON = p.marker()
		} else {
			s.JSON = &Literal{Kind: String, Text: p.constant(String, "a string of JSON or a bind marker")}
		}
		if p.accept("DEFAULT") && !p.accept("NULL") {
			p.expect("UNSET")
			s.DefaultUnset = true
		}
	} else {
		if !p.is("(") {
			p.expected("JSON, or the names of the columns in parentheses")
		}
		s.Columns = parenthesized(p, p.column)
		p.expect("VALUES")
		s.Values = parenthesized(p, p.term)
	}
	s.IfNotExists = p.ifNotExists()
	s.Using = p.using()
	return s
}

func (p *parser) using() Using {
	var using Using
	for more := p.accept("USING"); more; more = p.accept("AND") {
		switch {
		case p.accept("TTL"):
			using.TTL = p.integerOrMarker()
		case p.accept("TIMESTAMP"):
			using.Timestamp = p.integerOrMarker()
		default:
			p.expected("TTL or TIMESTAMP")
		}
	}
	return using
}

func (p *parser) update() *Update {
	s := &Update{}
	s.Table = p.qualifiedName("a table")
	s.Using = p.using()
	p.expect("SET")
	s.Set = p.assignments()
	p.whereAndIf(&s.Modification)
	return s
}

func (p *parser) target() Target {
	target := Target{Column: p.column()}
	if p.accept("[") {
		target.Key = p.key()
	} else if p.accept(".") {
		target.Field = p.field()
	}
	return target
}

// assignments refuses a SET that replaces a column, or a field, and also changes it otherwise.
func (p *parser) assignments() []Assignment {
	type place struct{ column, field string }
	replaced := map[place]bool{}
	return separated(p, ",", func() Assignment {
		at := p.lexer
		a := p.assignment()
		column, field := place{a.Column, ""}, place{a.Column, a.Field}
		whole := a.Kind == Assign && a.Key == nil && a.Field == ""
		if _, seen := replaced[column]; seen && (whole || replaced[column] || replaced[field]) {
			at.failf("Multiple incompatible setting of column %s: keep one", a.Column)
		}
		replaced[field] = true
		replaced[column] = whole
		return a
	})
}

func (p *parser) assignment() Assignment {
	target := p.target()
	assignment := func(kind AssignmentKind, value Expr) Assignment { return Assignment{target, kind, value} }
	switch {
	case target.Key != nil || target.Field != "":
		p.expect("=")
		return assignment(Assign, p.term())
	case p.accept("+="):
		return assignment(Add, p.term())
	case p.accept("-="):
		return assignment(Subtract, p.term())
	}
	p.expect("=")
	if !p.isColumn() {
		value := p.expression(inAssignment)
		if !p.accept("+") {
			return assignment(Assign, value)
		}
		p.sameColumn(target.Column)
		return assignment(Prepend, value)
	}
	switch after := p.next(); {
	case after.is("+"):
		p.sameColumn(target.Column)
		p.advance()
		return assignment(Add, p.term())
	case after.is("-"):
		p.sameColumn(target.Column)
		p.advance()
		return assignment(Subtract, p.term())
	case after.isConstant(Integer) && after.text[0] == '-': // c = c -1
		p.sameColumn(target.Column)
		return assignment(Add, p.literalConstant())
	}
	return assignment(Assign, p.term())
}

func (p *parser) sameColumn(assigned string) {
	if at := p.lexer; p.column() != assigned {
		at.failf("%s can only be combined with its own value, not with %s", types.QuoteName(assigned), at.found())
	}
}

func (p *parser) delete() *Delete {
	s := &Delete{}
	if !p.accept("FROM") {
		s.Targets = someUntil(p, "FROM", p.target)
	}
	s.Table = p.qualifiedName("a table")
	if p.accept("USING", "TIMESTAMP") {
		s.Using.Timestamp = p.integerOrMarker()
	}
	p.whereAndIf(&s.Modification)
	return s
}

func (p *parser) whereAndIf(m *Modification) {
	p.expect("WHERE")
	m.Where = p.where()
	if !p.accept("IF") {
		return
	}
	if p.is("EXISTS") {
		// EXISTS is not reserved, so a column may have that name.
		after := p.next()
		if (after.kind != symbolToken || after.is(";")) && !after.is("IN") && !after.is("CONTAINS") {
			m.IfExists = p.accept("EXISTS")
			return
		}
	}
	if p.is("NOT") {
		p.failf("IF NOT EXISTS is for INSERT only")
	}
	m.If = separated(p, "AND", p.condition)
}

func (p *parser) batch() *Batch {
	s := &Batch{}
	if p.accept("UNLOGGED") {
		s.Kind = Unlogged
	} else if p.accept("COUNTER") {
		s.Kind = Counter
	}
	p.expect("BATCH")
	s.Using = p.using()
	for !p.accept("APPLY", "BATCH") {
		s.Statements = append(s.Statements, p.modifier())
		p.accept(";")
	}
	return s
}
