package expr

import (
	"strings"

	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// title returns the name that Cassandra gives to the result of a selector, which compiled without error.
// Unlike the selector's text it has no quotes around names, and functions outside of [...] carry their keyspace.
func (s scope) title(e syntax.Expr) string {
	term := scope{Compiler: s.Compiler}
	switch e := e.(type) {
	case *syntax.Column:
		return e.Name
	case *syntax.Marker:
		return "?"
	case *syntax.Literal:
		if e.Kind == syntax.String {
			return "'" + e.Text + "'"
		}
	case *syntax.List:
		return "[" + s.titles(e.Elements) + "]"
	case *syntax.Set:
		return "{" + s.titles(e.Elements) + "}"
	case *syntax.Tuple:
		return "(" + s.titles(e.Elements) + ")"
	case *syntax.Map:
		return "{" + join(e.Entries, func(entry syntax.Entry) string { return s.title(entry.Key) + ": " + s.title(entry.Value) }) + "}"
	case *syntax.UserValue:
		return "{" + join(e.Fields, func(field syntax.FieldValue) string { return field.Name + ": " + s.title(field.Value) }) + "}"
	case *syntax.Hint:
		return "(" + s.qualified(e.Type).String() + ")" + s.title(e.Value)
	case *syntax.Binary:
		return s.title(e.Left) + " " + string(e.Op) + " " + s.title(e.Right)
	case *syntax.Negate:
		return "-" + s.title(e.Value)
	case *syntax.Cast:
		to := types.ByName(e.Type.Name)
		if from := s.exactType(e.Value); from != nil && from.Kind == to.Kind && !s.isDescending(e.Value) {
			return s.title(e.Value)
		}
		return "cast(" + s.title(e.Value) + " as " + to.String() + ")"
	case *syntax.Call, *syntax.CountRows:
		call := invocationOf(e)
		if call.name == countRowsName {
			return "count"
		}
		if !s.selecting() {
			return call.name + "(" + s.titles(call.args) + ")"
		}
		return "system." + call.name + "(" + s.titles(call.args) + ")"
	case *syntax.CellInfo:
		return e.Function + "(" + s.title(e.Of) + ")"
	case *syntax.Field:
		return s.title(e.Of) + "." + e.Name
	case *syntax.Element:
		return s.title(e.Of) + "[" + term.title(e.Key) + "]"
	case *syntax.Slice:
		return s.title(e.Of) + "[" + term.title(e.From) + ".." + term.title(e.To) + "]"
	case nil:
		return ""
	}
	return syntax.Text(e)
}

// isDescending reports whether e is a column whose order Cassandra counts as part of its type.
func (s scope) isDescending(e syntax.Expr) bool {
	column, ok := e.(*syntax.Column)
	return ok && s.Table.Column(column.Name).Descending
}

func (s scope) titles(list []syntax.Expr) string { return join(list, s.title) }

// qualified returns t with a keyspace on each user-defined type.
func (s scope) qualified(t *syntax.Type) *syntax.Type {
	copied := *t
	if t.User {
		copied.Keyspace = s.Table.Keyspace
	}
	copied.Args = make([]*syntax.Type, len(t.Args))
	for i, arg := range t.Args {
		copied.Args[i] = s.qualified(arg)
	}
	return &copied
}

func join[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, ", ")
}
