package ddl

import (
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// A type is stored and sent with its user-defined types written out, so a few short statements could make an
// exponentially large one. The bound is also that of all the columns of a table together.
const (
	maxTypeParts = 50_000
	maxTypeDepth = 64
)

// A value of this many floats fills 4 MiB. Embeddings have a few thousand.
const maxVectorDimension = 1 << 20

// ResolveType gives a written type its meaning in a keyspace, where its user-defined types must be.
func ResolveType(catalog *schema.Catalog, keyspace string, written *syntax.Type) (*types.Type, error) {
	resolved, err := resolver{catalog, keyspace}.resolve(written, false)
	if err != nil {
		return nil, err
	}
	return resolved, checkTypeSize(resolved)
}

type resolver struct {
	catalog  *schema.Catalog
	keyspace string
}

// resolve is told whether an enclosing type is frozen, which freezes all that it holds.
func (r resolver) resolve(written *syntax.Type, frozen bool) (*types.Type, error) {
	switch {
	case written.Custom:
		return resolveClass(written.Name)
	case written.User:
		return r.userType(written, frozen)
	case written.Name == "frozen":
		return r.resolve(written.Args[0], true)
	case len(written.Args) > 0:
		return r.container(written, frozen)
	}
	if scalar := types.ByName(written.Name); scalar != nil {
		return scalar, nil
	}
	return nil, cqlerr.Invalidf("Unknown type %s", written)
}

func (r resolver) userType(written *syntax.Type, frozen bool) (*types.Type, error) {
	if written.Keyspace != "" && written.Keyspace != r.keyspace {
		return nil, cqlerr.Invalidf("Statement on keyspace %s cannot refer to a user type in keyspace %s; "+
			"user types can only be used in the keyspace they are defined in", r.keyspace, written.Keyspace)
	}
	udt := r.catalog.Keyspace(r.keyspace).Type(written.Name)
	if udt == nil {
		return nil, cqlerr.Invalidf("Unknown type %s.%s: check its spelling, or CREATE TYPE first", r.keyspace, written.Name)
	}
	if frozen {
		return udt.Freeze(), nil
	}
	return udt, nil
}

func (r resolver) container(written *syntax.Type, frozen bool) (*types.Type, error) {
	params := make([]*types.Type, len(written.Args))
	for i, arg := range written.Args {
		param, err := r.resolve(arg, frozen || written.Name == "tuple")
		switch {
		case err != nil:
			return nil, err
		case param.Kind == types.KindCounter:
			return nil, cqlerr.Invalidf("Counters are not allowed inside collections, tuples or vectors: %s", written)
		case written.Name == "vector": // It is one value, so Cassandra leaves its element as written.
		case param.MultiCell() && param.IsCollection():
			return nil, cqlerr.Invalidf("Non-frozen collections are not allowed inside collections: %s. Write frozen<%s>", written, arg)
		case param.MultiCell():
			return nil, cqlerr.Invalidf("Non-frozen UDTs are not allowed inside collections: %s. Write frozen<%s>", written, arg)
		}
		params[i] = param
	}

	var collection *types.Type
	switch written.Name {
	case "tuple":
		return types.TupleOf(params...), nil
	case "vector":
		if written.Dimension < 1 || written.Dimension > maxVectorDimension {
			return nil, cqlerr.Invalidf("A vector has from 1 to %d dimensions, not %d", maxVectorDimension, written.Dimension)
		}
		return types.VectorOf(params[0], written.Dimension), nil
	case "list":
		collection = types.ListOf(params[0])
	case "set":
		collection = types.SetOf(params[0])
	default:
		collection = types.MapOf(params[0], params[1])
	}
	if frozen {
		collection = collection.Freeze()
	}
	if collection.Kind != types.KindList && params[0].Kind == types.KindDuration {
		place := "inside sets"
		if collection.Kind == types.KindMap {
			place = "as map keys"
		}
		return nil, cqlerr.Invalidf("Durations are not allowed %s: %s. They have no order", place, collection)
	}
	return collection, nil
}

// resolveClass accepts the Java class of a scalar type, which old schemas write in place of its name.
func resolveClass(class string) (*types.Type, error) {
	for _, scalar := range types.Scalars() {
		if name := scalar.ClassName(); name == class || name[strings.LastIndexByte(name, '.')+1:] == class {
			return scalar, nil
		}
	}
	return nil, cqlerr.Syntaxf("Custom type %s is not supported, as Flotilla runs no Java: use a CQL type, such as blob",
		types.QuoteString(class))
}

func checkTypeSize(roots ...*types.Type) error {
	parts := 0
	var fits func(t *types.Type, depth int) bool
	fits = func(t *types.Type, depth int) bool {
		if parts++; parts > maxTypeParts || depth > maxTypeDepth {
			return false
		}
		for _, param := range t.Params {
			if !fits(param, depth+1) {
				return false
			}
		}
		return true
	}
	for _, root := range roots {
		if !fits(root, 1) {
			return cqlerr.Invalidf("The definition is too large: with its user-defined types written out, "+
				"a table or type may have %d parts, nested %d deep", maxTypeParts, maxTypeDepth)
		}
	}
	return nil
}
