// Package describe answers DESCRIBE in Cassandra's own layout, so that its output recreates the same schema
// here and there. Paging, and DESCRIBE CLUSTER, which is not about the schema, are left to the engine.
package describe

import (
	"cmp"
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Env is what DESCRIBE looks at.
type Env struct {
	// Stored is the cluster's catalog, and Computed holds the system tables that the frontend computes.
	Stored, Computed *schema.Catalog
	// Keyspace is the session's, or empty.
	Keyspace string
}

// Element is one row of the answer. Its names are quoted where CQL needs them to be.
type Element struct {
	Keyspace, Type, Name string
	// CreateStatement is a function, so that a page pays only for its own rows.
	CreateStatement func() string
}

// Elements lists what a statement describes, in an order in which it can be created.
func Elements(s *syntax.Describe, env Env) ([]Element, error) {
	switch {
	case s.Object == syntax.SchemaObject:
		var elements []Element
		for _, keyspace := range env.keyspaces() {
			if s.Full || !schema.IsSystemKeyspace(keyspace.Name) {
				elements = append(elements, wholeKeyspace(keyspace, s.Internals)...)
			}
		}
		return elements, nil
	case s.All:
		return env.list(s.Object)
	case s.Object == syntax.AnyObject && s.Name.Keyspace == "" && (env.Keyspace == "" || env.find(s.Name.Name) != nil):
		return Elements(&syntax.Describe{Object: syntax.KeyspaceObject, Name: syntax.Name{Keyspace: s.Name.Name}, Internals: s.Internals}, env)
	}

	keyspace, err := env.keyspace(s.Name.Keyspace)
	if err != nil {
		return nil, err
	}
	switch table, udt := keyspace.Table(s.Name.Name), keyspace.Type(s.Name.Name); {
	case s.Object == syntax.KeyspaceObject && s.Only:
		return []Element{keyspaceElement(keyspace)}, nil
	case s.Object == syntax.KeyspaceObject:
		return wholeKeyspace(keyspace, s.Internals), nil
	case table.IsView() && (s.Object == syntax.ViewObject || s.Object == syntax.AnyObject):
		return []Element{viewElement(table, env.Stored.Base(table), s.Internals)}, nil
	case table != nil && !table.IsView() && (s.Object == syntax.TableObject || s.Object == syntax.AnyObject):
		return wholeTable(keyspace, table, s.Internals), nil
	case udt != nil && s.Object == syntax.TypeObject:
		return []Element{typeElement(udt)}, nil
	case s.Object == syntax.IndexObject || s.Object == syntax.AnyObject:
		if table, index := keyspace.Index(s.Name.Name); index != nil {
			return []Element{indexElement(table, index)}, nil
		}
	}
	return nil, cqlerr.Invalidf("%s '%s' not found in keyspace '%s'", s.Object, s.Name.Name, keyspace.Name)
}

// list answers the plural forms. All but KEYSPACES keep to the session's keyspace, if it has one.
func (env Env) list(object syntax.Object) ([]Element, error) {
	keyspaces := env.keyspaces()
	if object != syntax.KeyspaceObject && env.Keyspace != "" {
		current, err := env.keyspace("")
		if err != nil {
			return nil, err
		}
		keyspaces = []*schema.Keyspace{current}
	}
	var elements []Element
	for _, keyspace := range keyspaces {
		switch object {
		case syntax.KeyspaceObject:
			elements = append(elements, keyspaceElement(keyspace))
		case syntax.TableObject:
			for _, table := range tablesOf(keyspace) {
				elements = append(elements, tableElement(keyspace, table, false))
			}
		case syntax.TypeObject:
			for _, udt := range alphabetical(keyspace.Types(), func(udt *types.Type) string { return udt.Name }) {
				elements = append(elements, typeElement(udt))
			}
		}
	}
	return elements, nil
}

func (env Env) find(name string) *schema.Keyspace {
	return cmp.Or(env.Computed.Keyspace(name), env.Stored.Keyspace(name))
}

func (env Env) keyspace(written string) (*schema.Keyspace, error) {
	name := cmp.Or(written, env.Keyspace)
	if name == "" {
		return nil, cqlerr.Invalidf("No keyspace specified and no current keyspace: name one, or USE one first")
	}
	if keyspace := env.find(name); keyspace != nil {
		return keyspace, nil
	}
	return nil, cqlerr.Invalidf("'%s' not found in keyspaces: DESCRIBE KEYSPACES lists them", name)
}

func (env Env) keyspaces() []*schema.Keyspace {
	all := append(env.Stored.Keyspaces(), env.Computed.Keyspaces()...)
	return alphabetical(all, func(keyspace *schema.Keyspace) string { return keyspace.Name })
}

func tablesOf(keyspace *schema.Keyspace) []*schema.Table {
	return alphabetical(slices.DeleteFunc(keyspace.Tables(), (*schema.Table).IsView), func(table *schema.Table) string { return table.Name })
}

// alphabetical sorts by name and ignores case, as Cassandra's DESCRIBE does.
func alphabetical[T any](items []T, name func(T) string) []T {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(strings.ToLower(name(a)), strings.ToLower(name(b))) })
	return items
}

func wholeKeyspace(keyspace *schema.Keyspace, internals bool) []Element {
	elements := []Element{keyspaceElement(keyspace)}
	listed := map[string]bool{}
	var addAfterItsParts func(t *types.Type)
	addAfterItsParts = func(t *types.Type) {
		if t.Kind == types.KindUDT && listed[t.Name] {
			return
		}
		for _, param := range t.Params {
			addAfterItsParts(param)
		}
		if t.Kind == types.KindUDT {
			listed[t.Name] = true
			elements = append(elements, typeElement(keyspace.Type(t.Name)))
		}
	}
	for _, udt := range keyspace.Types() {
		addAfterItsParts(udt)
	}
	for _, table := range tablesOf(keyspace) {
		elements = append(elements, wholeTable(keyspace, table, internals)...)
	}
	return elements
}

func wholeTable(keyspace *schema.Keyspace, table *schema.Table, internals bool) []Element {
	return slices.Concat([]Element{tableElement(keyspace, table, internals)}, indexElements(table), viewElements(keyspace, table, internals))
}

func keyspaceElement(keyspace *schema.Keyspace) Element {
	name := quote(keyspace.Name)
	return Element{name, "keyspace", name, func() string { return createKeyspace(keyspace) }}
}

func typeElement(udt *types.Type) Element {
	return Element{quote(udt.Keyspace), "type", quote(udt.Name), func() string { return createType(udt) }}
}

func tableElement(keyspace *schema.Keyspace, table *schema.Table, internals bool) Element {
	return Element{quote(table.Keyspace), "table", quote(table.Name), func() string {
		if keyspace.Virtual {
			return virtualTable(table)
		}
		return createTable(table, internals)
	}}
}
