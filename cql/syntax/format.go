package syntax

import (
	"strconv"
	"strings"

	"flotilla/cql/types"
)

func join[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, ", ")
}

func (t *Type) String() string {
	switch {
	case t.Custom:
		return types.QuoteString(t.Name)
	case t.User:
		return Name{t.Keyspace, t.Name}.String()
	case t.Name == "vector":
		return "vector<" + t.Args[0].String() + ", " + strconv.Itoa(t.Dimension) + ">"
	case len(t.Args) > 0:
		return t.Name + "<" + join(t.Args, (*Type).String) + ">"
	}
	return t.Name
}

func (e *Literal) String() string {
	switch e.Kind {
	case Null:
		return "NULL"
	case String:
		return types.QuoteString(e.Text)
	default:
		return e.Text
	}
}

func (e *Marker) String() string {
	if e.Name == "" {
		return "?"
	}
	return ":" + types.QuoteName(e.Name)
}

func (e *Call) String() string {
	name := e.Function.String()
	if e.Function == (Name{Name: "token"}) {
		name = "token"
	}
	return name + "(" + join(e.Args, Expr.String) + ")"
}

func (e *Slice) String() string {
	var from, to string
	if e.From != nil {
		from = e.From.String()
	}
	if e.To != nil {
		to = e.To.String()
	}
	return e.Of.String() + "[" + from + ".." + to + "]"
}

func (e Entry) String() string      { return e.Key.String() + ": " + e.Value.String() }
func (f FieldValue) String() string { return types.QuoteName(f.Name) + ": " + f.Value.String() }

func (e *List) String() string      { return "[" + join(e.Elements, Expr.String) + "]" }
func (e *Set) String() string       { return "{" + join(e.Elements, Expr.String) + "}" }
func (e *Map) String() string       { return "{" + join(e.Entries, Entry.String) + "}" }
func (e *UserValue) String() string { return "{" + join(e.Fields, FieldValue.String) + "}" }
func (e *Tuple) String() string     { return "(" + join(e.Elements, Expr.String) + ")" }
func (e *Hint) String() string      { return "(" + e.Type.String() + ")" + e.Value.String() }
func (e *Cast) String() string      { return "cast(" + e.Value.String() + " as " + e.Type.String() + ")" }
func (e *Binary) String() string {
	return e.Left.String() + " " + string(e.Op) + " " + e.Right.String()
}
func (e *Column) String() string    { return types.QuoteName(e.Name) }
func (e *Field) String() string     { return e.Of.String() + "." + types.QuoteName(e.Name) }
func (e *Element) String() string   { return e.Of.String() + "[" + e.Key.String() + "]" }
func (e *CountRows) String() string { return "count(*)" }
func (e *CellInfo) String() string  { return e.Function + "(" + e.Of.String() + ")" }

func (e *Negate) String() string {
	if _, constant := e.Value.(*Literal); constant {
		return "- " + e.Value.String() // Without the space it would be one constant, or a comment.
	}
	return "-" + e.Value.String()
}

func (r Relation) String() string {
	if r.Op == IsNotNull {
		return r.Left.String() + " " + r.Op.String()
	}
	return r.Left.String() + " " + r.Op.String() + " " + r.Right.String()
}
