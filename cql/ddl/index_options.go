package ddl

import (
	"maps"
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// readIndexKind sets an index's Class and Options, as typed.
func readIndexKind(index *schema.Index, s *syntax.CreateIndex) (err error) {
	for _, property := range s.Properties {
		if property.Name != "options" {
			return cqlerr.Syntaxf("Unknown property '%s': an index has only OPTIONS", property.Name)
		}
		if index.Options, err = mapProperty(property); err != nil {
			return err
		}
	}
	switch class := strings.ToLower(s.Class); {
	case class == "sai", class == "storageattachedindex", s.Class == "org.apache.cassandra.index.sai.StorageAttachedIndex":
		index.Class = s.Class
	case strings.HasSuffix(class, "sasiindex"):
		return cqlerr.Invalidf("SASI indexes are not supported: write USING 'sai'")
	case s.Custom, class != "" && class != "legacy_local_table":
		return cqlerr.Configf("Unable to find custom indexer class '%s': write USING 'sai'", s.Class)
	case len(s.Properties) > 0:
		return cqlerr.Invalidf("Only a storage-attached index takes options: add USING 'sai'")
	}
	return nil
}

// The index multiplies vectors as bytes, and sums the products in 32 bits.
const maxIndexedDimension = 1 << 16

// readIndexOptions gives the options of a storage-attached index their meaning.
func readIndexOptions(index *schema.Index, column *schema.Column) error {
	t := index.TermType(column)
	switch {
	case t.Kind == types.KindBlob:
		return cqlerr.Invalidf("A storage-attached index cannot cover the blobs of %s: leave USING out", column.Name)
	case t.Kind != types.KindVector:
	case column.Type.Kind != types.KindVector:
		return cqlerr.Invalidf("A storage-attached index cannot cover the vectors inside %s: give a vector a column of its own", column.Name)
	case t.Params[0].Kind != types.KindFloat:
		return cqlerr.Invalidf("A vector index needs float elements, and column %s is of type %s", column.Name, t)
	case t.Dimension > maxIndexedDimension:
		return cqlerr.Invalidf("A vector index takes at most %d dimensions, and column %s has %d", maxIndexedDimension, column.Name, t.Dimension)
	default:
		index.Similarity = schema.Cosine
	}
	for _, name := range slices.Sorted(maps.Keys(index.Options)) {
		if err := readIndexOption(index, column, name, index.Options[name]); err != nil {
			return err
		}
	}
	if index.Similarity == schema.Cosine && t.Dimension == 1 {
		return cqlerr.Invalidf("Cosine similarity needs two dimensions or more: set 'similarity_function' to 'euclidean'")
	}
	return nil
}

func readIndexOption(index *schema.Index, column *schema.Column, name, value string) (err error) {
	switch name {
	case "case_sensitive":
		index.Folding.Case, err = foldingOption(index, column, name, value, "false")
	case "normalize":
		index.Folding.Composition, err = foldingOption(index, column, name, value, "true")
	case "ascii":
		index.Folding.Accents, err = foldingOption(index, column, name, value, "true")
	case "similarity_function", "optimize_for":
		err = readVectorOption(index, column, name, strings.ToLower(value))
	case "maximum_node_connections", "construction_beam_width":
		err = cqlerr.Invalidf("The option %s cannot be set: a vector index tunes itself", name)
	case "target", "class_name":
		err = cqlerr.Invalidf("The option %s cannot be set: it follows from the statement", name)
	default:
		err = cqlerr.Configf("Unknown index option '%s': there are case_sensitive, normalize, ascii and similarity_function", name)
	}
	return err
}

// foldingOption reports whether a boolean option has the value that makes an index fold texts.
func foldingOption(index *schema.Index, column *schema.Column, name, value, folding string) (bool, error) {
	switch value = strings.ToLower(value); {
	case column.IsPrimaryKey():
		return false, cqlerr.Invalidf("The option %s cannot be set on %s, which is in the PRIMARY KEY", name, column.Name)
	case !index.TermType(column).IsString():
		return false, cqlerr.Invalidf("The option %s is for an index on text, and this one is on %s", name, index.TermType(column))
	case value != "true" && value != "false":
		return false, cqlerr.Invalidf("Invalid value '%s' for the option %s: it takes 'true' or 'false'", value, name)
	}
	return value == folding, nil
}

func readVectorOption(index *schema.Index, column *schema.Column, name, value string) error {
	allowed := []string{"latency", "recall"}
	if name == "similarity_function" {
		allowed = []string{string(schema.Cosine), string(schema.DotProduct), string(schema.Euclidean)}
	}
	switch {
	case !index.IsVector():
		return cqlerr.Invalidf("The option %s is for a vector, and column %s is of type %s", name, column.Name, column.Type)
	case !slices.Contains(allowed, value):
		return cqlerr.Invalidf("Invalid value '%s' for the option %s: it takes one of %s", value, name, strings.Join(allowed, ", "))
	case name == "similarity_function":
		index.Similarity = schema.Similarity(value)
	}
	return nil
}
