package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// An index changes no plan: each replica picks one for a read's filters. This file has Cassandra's rules for what
// a statement may then do without ALLOW FILTERING, and its limits.

// searched returns the restrictions that need an index. Those on the first clustering columns do not, as long as the
// statement names partitions or tokens, and does not search by another key column.
func (w *where) searched() []*restriction {
	inKey := func(r *restriction) bool { return r.first().IsPrimaryKey() }
	indexedInKey := func(r *restriction) bool { return inKey(r) && w.meetsIndex(r) }
	if slices.ContainsFunc(w.filters, inKey) || w.isScan() && (w.token == nil || slices.ContainsFunc(w.all, indexedInKey)) {
		return w.all[len(w.key):]
	}
	return w.filters
}

// meetsIndex reports whether an index would serve a restriction on any one of its columns alone.
func (w *where) meetsIndex(r *restriction) bool {
	for i := range r.columns {
		alone := *r
		alone.columns, alone.asTuple = r.columns[i:i+1], false
		if w.indexFor(&alone) != nil {
			return true
		}
	}
	return false
}

// usesIndex reports whether an index serves any restriction that the primary key does not.
func (w *where) usesIndex() bool {
	return slices.ContainsFunc(w.searched(), func(r *restriction) bool { return w.indexFor(r) != nil })
}

func (w *where) hasIndex(column *schema.Column) bool {
	return slices.ContainsFunc(w.table.Indexes, func(index *schema.Index) bool { return index.Column == column.ID })
}

// checkIndexed is for a clause that restricts an indexed column and does not allow filtering.
func (w *where) checkIndexed() error {
	searched := w.searched()
	for _, r := range searched {
		switch index := w.indexFor(r); {
		case index == nil:
			return needsFiltering("No index serves the restriction on " + columnNames(r.columns, ", "))
		case !index.IsStorageAttached() && (len(searched) > 1 || len(r.contents) > 1):
			return needsFiltering("Index " + index.Name + " is not storage-attached, and serves a restriction only if there is no other")
		}
	}
	if w.usesIn(schema.PartitionKey) {
		return needsFiltering("An index cannot be searched under IN on the partition key")
	}
	return nil
}

// offerToIndexes repeats as filters the restrictions of a scan that its slices serve, if an index could find their
// rows without a look into each partition.
func (w *where) offerToIndexes() {
	if !w.isScan() {
		return
	}
	indexed := func(c *schema.Column) bool { return w.table.IndexOn(c.ID, schema.WholeValue) != nil }
	for _, r := range append(slices.Clip(w.prefix), w.clusteringRange) {
		if r != nil && (r.kind == byEquality || !r.asTuple) && slices.ContainsFunc(r.columns, indexed) {
			w.filters = append(w.filters, r)
		}
	}
}

// indexFor returns an index that serves a restriction, or nil.
func (w *where) indexFor(r *restriction) *schema.Index {
	column := r.first()
	switch r.kind {
	case byEquality:
		return w.equalityIndex(r.columns)
	case byRange:
		index := w.table.IndexOn(column.ID, schema.WholeValue)
		if index != nil && index.IsStorageAttached() && hasRanges(column.Type) && !r.asTuple {
			return index
		}
	case byContents:
		for _, test := range r.contents {
			filter := partition.Predicate{Column: column.ID, Operator: test.operator}
			if test.key != nil {
				filter.Element = []byte{}
			}
			if index := eval.IndexFor(w.table, &filter); index != nil {
				return index
			}
		}
	}
	return nil
}

// equalityIndex returns the index of one column, or for several one of the storage-attached ones that each must have.
func (w *where) equalityIndex(columns []*schema.Column) (index *schema.Index) {
	for _, column := range columns {
		if index = w.table.IndexOn(column.ID, schema.WholeValue); index == nil || len(columns) > 1 && !index.IsStorageAttached() {
			return nil
		}
	}
	return index
}

// hasRanges reports whether Cassandra's storage-attached index serves inequalities on a type.
func hasRanges(t *types.Type) bool {
	switch t.Kind {
	case types.KindTimestamp, types.KindDate, types.KindTime, types.KindTimeUUID, types.KindInet:
		return true
	}
	return t.IsNumber()
}

// An index that is not storage-attached keeps Cassandra's bound on a value, so that its table can be moved back there.
func checkIndexedSize(table *schema.Table, column schema.ColumnID, part schema.IndexPart, size int) error {
	if size <= partition.MaxKeyBytes {
		return nil
	}
	if index := table.IndexOn(column, part); index != nil && !index.IsStorageAttached() {
		return cqlerr.Invalidf("Index expression values may not be larger than 64K, and one for index %s has a size of %d bytes: "+
			"create the index USING 'sai', which has no limit", index.Name, size)
	}
	return nil
}

func checkIndexedFilters(table *schema.Table, filters []partition.Predicate) error {
	for i := range filters {
		filter := &filters[i]
		if index := eval.IndexFor(table, filter); index != nil && filter.Operator != partition.In {
			if err := checkIndexedSize(table, filter.Column, index.Part, len(filter.Element)+len(filter.Values[0])); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkIndexedEdits(table *schema.Table, edits []partition.Edit) error {
	for i := range edits {
		edit := &edits[i]
		if len(edit.Path)+len(edit.Value) <= partition.MaxKeyBytes || edit.Op == partition.DeleteElement || edit.Op == partition.RemoveValue {
			continue
		}
		sizes := [...]int{
			schema.WholeValue: len(edit.Value), schema.Elements: len(edit.Value),
			schema.MapKeys: len(edit.Path), schema.MapEntries: len(edit.Path) + len(edit.Value),
		}
		if table.ColumnByID(edit.Column).Type.Kind == types.KindSet {
			sizes[schema.Elements] = len(edit.Path)
		}
		for part, size := range sizes {
			if err := checkIndexedSize(table, edit.Column, schema.IndexPart(part), size); err != nil {
				return err
			}
		}
	}
	return nil
}
