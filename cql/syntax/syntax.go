// Package syntax turns the text of one CQL statement into a tree. It knows the grammar and nothing else:
// whether a table exists, or a value fits a column, is for the planner to say.
//
// Names in the tree are final: an unquoted name is in lower case, and a quoted one has lost its quotes.
// A tree is never changed after Parse returns it, so it may be shared.
package syntax

import (
	"strconv"
	"strings"

	"flotilla/cql/types"
)

// Statement is one of the pointer types in dml.go, ddl.go and access.go.
type Statement interface {
	// Markers lists the statement's bind markers in text order. A batch lists those of all its statements.
	Markers() []*Marker
	setMarkers([]*Marker)
}

type statement struct{ markers []*Marker }

func (s *statement) Markers() []*Marker           { return s.markers }
func (s *statement) setMarkers(markers []*Marker) { s.markers = markers }

// Name is a table, type, index, view or function. Keyspace is empty when the text names none.
type Name struct{ Keyspace, Name string }

func (n Name) String() string {
	if n.Keyspace == "" {
		return types.QuoteName(n.Name)
	}
	return types.QuoteName(n.Keyspace) + "." + types.QuoteName(n.Name)
}

// Type is a type as written.
//
//	int             {Name: "int"}
//	map<text, int>  {Name: "map", Args: text, int}; likewise list, set, tuple and frozen
//	vector<float,3> {Name: "vector", Args: float, Dimension: 3}
//	shop.address    {User: true, Keyspace: "shop", Name: "address"}
//	'a.java.Class'  {Custom: true, Name: "a.java.Class"}
type Type struct {
	Keyspace, Name string
	User, Custom   bool
	Args           []*Type
	Dimension      int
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
		args := make([]string, len(t.Args))
		for i, arg := range t.Args {
			args[i] = arg.String()
		}
		return t.Name + "<" + strings.Join(args, ", ") + ">"
	}
	return t.Name
}
