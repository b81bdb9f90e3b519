package plan

import (
	"cmp"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// where is a WHERE clause, sorted by how each restriction is served.
//  1. key is empty, and the statement a scan, or has an exact restriction for each partition key column.
//  2. prefix holds exact restrictions on the first clustering columns, without a gap.
//  3. clusteringRange, unless nil, starts at the column after those.
//  4. Only SELECT has scans and filters.
type where struct {
	table *schema.Table

	token           *restriction
	key, prefix     []*restriction
	clusteringRange *restriction
	filters         []*restriction

	// all holds every restriction but the token's, in the order of the table's columns.
	all []*restriction
}

// verb is the kind of statement that has a WHERE clause.
type verb string

const (
	selectVerb verb = "SELECT"
	updateVerb verb = "UPDATE"
	deleteVerb verb = "DELETE"
)

// whereRules is what the rest of a statement means for its WHERE clause.
type whereRules struct {
	verb verb
	// onlyStatics says that the statement selects or changes static columns and no others, so that it names
	// partitions rather than rows.
	onlyStatics    bool
	allowFiltering bool
}

// planWhere compiles a WHERE clause on c.Table. It ensures that UPDATE and DELETE name their partitions, and
// that UPDATE names whole rows unless it changes only static columns.
func planWhere(c *expr.Compiler, relations []syntax.Relation, rules whereRules) (*where, error) {
	w := &where{table: c.Table}
	if err := w.addAll(c, relations); err != nil {
		return nil, err
	}
	w.assign()
	if rules.onlyStatics && w.restricts(schema.Clustering) {
		return nil, cqlerr.Invalidf("This %s names only static columns, so it cannot restrict clustering columns", rules.verb)
	}
	if rules.verb == selectVerb {
		err := w.checkRead(rules)
		w.offerToIndexes()
		return w, err
	}
	return w, w.checkWrite(rules)
}

func (w *where) addAll(c *expr.Compiler, relations []syntax.Relation) error {
	for _, relation := range relations {
		if err := w.add(c, relation); err != nil {
			return err
		}
	}
	slices.SortStableFunc(w.all, func(a, b *restriction) int {
		return cmp.Or(cmp.Compare(a.first().Role, b.first().Role), cmp.Compare(a.first().Position, b.first().Position))
	})
	return nil
}

func (w *where) add(c *expr.Compiler, relation syntax.Relation) error {
	switch relation.Op {
	case syntax.NotEqual, syntax.IsNotNull:
		return cqlerr.Invalidf("Unsupported relation on %s: WHERE cannot use %s", relation.Left, relation.Op)
	case syntax.Like:
		return cqlerr.Invalidf("LIKE needs an index that supports it, and %s has none", relation.Left)
	}
	if call, ok := relation.Left.(*syntax.Call); ok {
		added, err := restrictToken(c, call, relation)
		if err != nil || w.token == nil {
			w.token = added
			return err
		}
		return w.token.merge(added, call)
	}
	added, err := restrict(c, relation)
	if err != nil {
		return err
	}
	var merged *restriction
	for _, earlier := range w.all {
		if !earlier.overlaps(added) {
			continue
		}
		if err := earlier.merge(added, relation.Left); err != nil {
			return err
		}
		merged = earlier
	}
	if merged == nil {
		w.all = append(w.all, added)
	}
	return nil
}

// assign decides which restrictions lead straight to their rows, and makes filters of the others.
func (w *where) assign() {
	rest := w.all
	width := len(w.table.PartitionKey)
	if len(rest) >= width && !slices.ContainsFunc(rest[:width], func(r *restriction) bool {
		return r.first().Role != schema.PartitionKey || !r.isExact()
	}) {
		w.key, rest = rest[:width], rest[width:]
	}
	for _, r := range rest {
		next := r.first().Role == schema.Clustering && r.first().Position == w.prefixWidth() && w.clusteringRange == nil
		switch {
		case next && r.isExact():
			w.prefix = append(w.prefix, r)
		case next && r.kind == byRange:
			w.clusteringRange = r
		default:
			w.filters = append(w.filters, r)
		}
	}
}

func (w *where) checkRead(rules whereRules) error {
	for _, r := range w.filters {
		if r.kind == byRange && r.asTuple || r.kind == byChoice && len(r.columns) > 1 {
			return cqlerr.Invalidf("Multi-column IN and inequalities cannot filter rows: restrict the clustering columns before %s by = or IN",
				r.first().Name)
		}
	}
	switch {
	case rules.allowFiltering:
		return nil
	case w.usesIndex() || len(w.filters) > 0 && w.hasIndex(w.filters[0].first()):
		return w.checkIndexed()
	case len(w.filters) > 0:
		return needsFiltering(w.whyFiltered(w.filters[0]))
	case w.isScan() && w.restricts(schema.Clustering):
		return needsFiltering("Clustering columns are restricted, but the partition key is not")
	}
	return nil
}

func needsFiltering(cause string) error {
	return cqlerr.Invalidf("%s, so this query may read far more rows than it returns. Add ALLOW FILTERING to run it anyway", cause)
}

// whyFiltered explains why the first of the filters does not lead straight to its rows.
func (w *where) whyFiltered(r *restriction) string {
	column := r.first()
	switch {
	case column.Role == schema.PartitionKey:
		return "Not all of the partition key (" + columnNames(w.table.PartitionKey, ", ") + ") is restricted by = or IN"
	case column.Role != schema.Clustering:
		return "Column " + column.Name + " is not in the PRIMARY KEY"
	case r.kind == byContents:
		return "Clustering column " + column.Name + " is restricted by CONTAINS"
	}
	return "Clustering column " + column.Name + " is restricted, but " + w.table.Clustering[w.prefixWidth()].Name +
		" before it is not restricted by = or IN"
}

func (w *where) checkWrite(rules whereRules) error {
	if missing := w.unrestricted(w.table.PartitionKey); len(missing) > 0 {
		return cqlerr.Invalidf("Some partition key parts are missing: %s. %s must restrict each by = or IN",
			columnNames(missing, ", "), rules.verb)
	}
	if rules.verb == updateVerb && !rules.onlyStatics {
		if missing := w.unrestricted(w.table.Clustering); len(missing) > 0 {
			return cqlerr.Invalidf("Some clustering keys are missing: %s. UPDATE must restrict each by = or IN", columnNames(missing, ", "))
		}
		if w.clusteringRange != nil {
			return cqlerr.Invalidf("UPDATE cannot change a range of rows: restrict %s by = or IN", w.clusteringRange.first().Name)
		}
	}
	if len(w.filters) > 0 {
		return cqlerr.Invalidf("%s, and %s cannot search for rows", w.whyFiltered(w.filters[0]), rules.verb)
	}
	return nil
}

func (w *where) unrestricted(columns []*schema.Column) []*schema.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *schema.Column) bool { return w.on(c) != nil })
}

// on returns the restriction that covers a column, or nil.
func (w *where) on(column *schema.Column) *restriction {
	for _, r := range w.all {
		if slices.Contains(r.columns, column) {
			return r
		}
	}
	return nil
}

// fixes reports whether a column is restricted by =.
func (w *where) fixes(column *schema.Column) bool {
	r := w.on(column)
	return r != nil && r.kind == byEquality
}

// restricts reports whether any column with the given role is restricted.
func (w *where) restricts(role schema.ColumnRole) bool {
	return slices.ContainsFunc(w.all, func(r *restriction) bool { return r.first().Role == role })
}

// usesIn reports whether a column with the given role is restricted by IN. A list of one counts as =.
func (w *where) usesIn(role schema.ColumnRole) bool {
	return slices.ContainsFunc(w.all, func(r *restriction) bool { return r.first().Role == role && r.kind == byChoice })
}

func (w *where) isScan() bool { return len(w.key) == 0 }

// namesRows reports whether every clustering column, if the table has any, is restricted by = or IN.
func (w *where) namesRows() bool { return w.prefixWidth() == len(w.table.Clustering) }

func (w *where) prefixWidth() int {
	width := 0
	for _, r := range w.prefix {
		width += len(r.columns)
	}
	return width
}

func (w *where) keyMarkers() []int { return lastKeyMarkers(w.table, w) }

// lastKeyMarkers returns for each partition key column the index of the last bind marker that the clauses
// compare it with, or nil if one has none. Drivers route by these, so a poor guess costs only a hop.
func lastKeyMarkers(table *schema.Table, clauses ...*where) []int {
	indexes := slices.Repeat([]int{-1}, len(table.PartitionKey))
	for _, w := range clauses {
		for i, column := range table.PartitionKey {
			if r := w.on(column); r != nil {
				indexes[i] = max(indexes[i], r.lastMarker())
			}
		}
	}
	if slices.Contains(indexes, -1) {
		return nil
	}
	return indexes
}
