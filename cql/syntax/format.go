package syntax

import (
	"math"
	"strings"

	"flotilla/cql/types"
)

// Choosing among overloads words an error for each one that fails, at each level of an expression. So a message
// quotes only this much of one.
const maxBriefBytes = 300

// Text returns the whole of an expression as CQL, which parses back to it.
func Text(e Expr) string { return format(e, math.MaxInt) }

func brief(e Expr) string { return format(e, maxBriefBytes) }

func format(e Expr, limit int) string {
	p := printer{limit: limit}
	if p.expr(e); p.isFull() {
		return strings.ToValidUTF8(p.text.String()[:limit], "") + "…"
	}
	return p.text.String()
}

// printer writes CQL, and stops soon after limit bytes.
type printer struct {
	text  strings.Builder
	limit int
}

func (p *printer) isFull() bool { return p.text.Len() > p.limit }

// clip drops the part of a client's text that cannot be shown.
func (p *printer) clip(text string) string {
	if len(text) > p.limit {
		return text[:p.limit+1]
	}
	return text
}

func (p *printer) name(name string) string { return types.QuoteName(p.clip(name)) }

// write takes strings and expressions. It passes over nil.
func (p *printer) write(parts ...any) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			p.text.WriteString(part)
		case Expr:
			p.expr(part)
		}
	}
}

func writeList[T any](p *printer, opening string, items []T, write func(T), closing string) {
	p.write(opening)
	for i := 0; i < len(items) && !p.isFull(); i++ {
		if i > 0 {
			p.write(", ")
		}
		write(items[i])
	}
	p.write(closing)
}

func (p *printer) expr(e Expr) {
	if p.isFull() {
		return
	}
	switch e := e.(type) {
	case *Literal:
		p.literal(e)
	case *Marker:
		if e.Name == "" {
			p.write("?")
		} else {
			p.write(":", p.name(e.Name))
		}
	case *List:
		writeList(p, "[", e.Elements, p.expr, "]")
	case *Set:
		writeList(p, "{", e.Elements, p.expr, "}")
	case *Map:
		writeList(p, "{", e.Entries, func(entry Entry) { p.write(entry.Key, ": ", entry.Value) }, "}")
	case *UserValue:
		writeList(p, "{", e.Fields, func(field FieldValue) { p.write(p.name(field.Name), ": ", field.Value) }, "}")
	case *Tuple:
		writeList(p, "(", e.Elements, p.expr, ")")
	case *Call:
		name := "token" // which is reserved, and yet has no quotes
		if e.Function != (Name{Name: name}) {
			name = e.Function.String()
		}
		writeList(p, name+"(", e.Args, p.expr, ")")
	case *Hint:
		p.write("(", e.Type.String(), ")", e.Value)
	case *Cast:
		p.write("cast(", e.Value, " as ", e.Type.String(), ")")
	case *Binary:
		p.write(e.Left, " ", string(e.Op), " ", e.Right)
	case *Negate:
		if _, constant := e.Value.(*Literal); constant {
			p.write("- ", e.Value) // Without the space it would be one constant, or a comment.
		} else {
			p.write("-", e.Value)
		}
	case *Column:
		p.write(p.name(e.Name))
	case *Field:
		p.write(e.Of, ".", p.name(e.Name))
	case *Element:
		p.write(e.Of, "[", e.Key, "]")
	case *Slice:
		p.write(e.Of, "[", e.From, "..", e.To, "]")
	case *CountRows:
		p.write("count(*)")
	case *CellInfo:
		p.write(e.Function, "(", e.Of, ")")
	}
}

func (p *printer) literal(e *Literal) {
	switch e.Kind {
	case Null:
		p.write("NULL")
	case String:
		p.write(types.QuoteString(p.clip(e.Text)))
	default:
		p.write(p.clip(e.Text))
	}
}

func (e *Literal) String() string   { return brief(e) }
func (e *Marker) String() string    { return brief(e) }
func (e *List) String() string      { return brief(e) }
func (e *Set) String() string       { return brief(e) }
func (e *Map) String() string       { return brief(e) }
func (e *UserValue) String() string { return brief(e) }
func (e *Tuple) String() string     { return brief(e) }
func (e *Call) String() string      { return brief(e) }
func (e *Hint) String() string      { return brief(e) }
func (e *Cast) String() string      { return brief(e) }
func (e *Binary) String() string    { return brief(e) }
func (e *Negate) String() string    { return brief(e) }
func (e *Column) String() string    { return brief(e) }
func (e *Field) String() string     { return brief(e) }
func (e *Element) String() string   { return brief(e) }
func (e *Slice) String() string     { return brief(e) }
func (e *CountRows) String() string { return brief(e) }
func (e *CellInfo) String() string  { return brief(e) }
