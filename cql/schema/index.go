package schema

import "flotilla/cql/types"

// IndexPart is what an index covers of its column.
type IndexPart uint8

// The parts. A collection that is not frozen is indexed by one of the last three, and any other column whole.
const (
	WholeValue IndexPart = iota
	Elements             // of a list or a set, or a map's values
	MapKeys
	MapEntries
)

// Folding says which differences between texts an index ignores. The zero value ignores none.
type Folding struct {
	Case bool `json:"case,omitempty"`
	// Composition makes texts equal that have the same Unicode normal form C.
	Composition bool `json:"composition,omitempty"`
	// Accents makes a letter equal to the ASCII that stands for it.
	Accents bool `json:"accents,omitempty"`
}

// Similarity is how a vector index measures nearness.
type Similarity string

// The similarity functions.
const (
	Cosine     Similarity = "cosine"
	DotProduct Similarity = "dot_product"
	Euclidean  Similarity = "euclidean"
)

// Index describes an index on one column. It never changes once it is in a Catalog.
type Index struct {
	Name   string    `json:"name"`
	Column ColumnID  `json:"column"`
	Part   IndexPart `json:"part,omitempty"`
	// Class and Options are those of a storage-attached index, as typed. Class is empty in any other.
	Class   string            `json:"class,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	Folding Folding           `json:"folding,omitzero"`
	// Similarity is set in a vector index, and in no other.
	Similarity Similarity `json:"similarity,omitempty"`
}

// IsStorageAttached tells the two spellings apart. They are stored alike, and differ in the queries that they
// allow without ALLOW FILTERING.
func (x *Index) IsStorageAttached() bool { return x.Class != "" }

// IsVector reports whether the index serves ORDER BY ... ANN OF, and so no restriction.
func (x *Index) IsVector() bool { return x.Similarity != "" }

// TermType returns the type of what the index looks up. For a map's entries it is a tuple of key and value.
func (x *Index) TermType(column *Column) *types.Type {
	switch t := column.Type; x.Part {
	case Elements:
		return t.Params[len(t.Params)-1]
	case MapKeys:
		return t.Params[0]
	case MapEntries:
		return types.TupleOf(t.Params...)
	default:
		return t
	}
}

// Target returns what CREATE INDEX puts in parentheses.
func (x *Index) Target(table *Table) string {
	column := table.ColumnByID(x.Column)
	name := types.QuoteName(column.Name)
	if x.Part == WholeValue && !column.Type.IsCollection() {
		return name
	}
	return [...]string{"full", "values", "keys", "entries"}[x.Part] + "(" + name + ")"
}

// IndexOn returns the index that finds rows by a part of a column, or nil. Of two it prefers the
// storage-attached one, as Cassandra does.
func (t *Table) IndexOn(column ColumnID, part IndexPart) (found *Index) {
	for _, x := range t.Indexes {
		if x.Column == column && x.Part == part && !x.IsVector() && (found == nil || x.IsStorageAttached()) {
			found = x
		}
	}
	return found
}

// VectorIndex returns a column's vector index, or nil.
func (t *Table) VectorIndex(column ColumnID) *Index {
	for _, x := range t.Indexes {
		if x.Column == column && x.IsVector() {
			return x
		}
	}
	return nil
}

// Index returns the index with that name and its table, or nils.
func (k *Keyspace) Index(name string) (*Table, *Index) {
	if k == nil {
		return nil, nil
	}
	for _, table := range k.tables {
		for _, x := range table.Indexes {
			if x.Name == name {
				return table, x
			}
		}
	}
	return nil, nil
}
