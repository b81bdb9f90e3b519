package eval

import (
	"bytes"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// Partition gives Judge the live rows of one partition. Each method returns nil if there is no such row.
// The static row must stay valid throughout; any other, until the next call.
type Partition interface {
	Static() (*partition.Row, error)
	Row(clustering []byte) (*partition.Row, error)
	// First returns the first live row that is wanted.
	First(wanted func(*partition.Row) bool) (*partition.Row, error)
}

// Judge decides a mutation's Check. Outcome.Current is in new memory. An Invalid error, such as that for a
// negative list index, is the client's, and the same on every replica.
func Judge(table *schema.Table, m *partition.Mutation, rows Partition, now partition.Micros) (partition.Outcome, error) {
	j := judge{mutation: m, rows: rows}
	j.reset(table, now)
	var static *partition.Row
	if table.HasStatics() {
		static, j.err = rows.Static()
	}
	j.setPartition(m.Key, static)
	for i := range m.Check.Conditions {
		if !j.holds(&m.Check.Conditions[i]) {
			current := j.report()
			return partition.Outcome{Rejected: true, Current: current}, j.err
		}
	}
	return partition.Outcome{}, j.err
}

type judge struct {
	view
	mutation *partition.Mutation
	rows     Partition
}

// load puts a fetched row in view, and reports whether it exists.
func (j *judge) load(row *partition.Row, err error) bool {
	if err != nil {
		row, j.err = nil, err
	}
	j.setRow(row)
	return row != nil
}

func (j *judge) holds(c *partition.Condition) bool {
	var exists bool
	if c.Static {
		exists = j.hasStatics()
	} else {
		exists = j.load(j.rows.Row(c.Clustering))
	}
	if c.Kind != partition.IfPredicates {
		return exists == (c.Kind == partition.IfExists)
	}
	for i := range c.Predicates {
		if !j.satisfies(&c.Predicates[i]) {
			return false
		}
	}
	return true
}

// satisfies differs from a filter in that null is a value: it equals null, and differs from all else.
func (j *judge) satisfies(p *partition.Predicate) bool {
	column := j.column(p.Column)
	if index := p.Element; column.Type.Kind == types.KindList && types.DecodeInteger(index) < 0 {
		j.err = cqlerr.Invalidf("Invalid negative list index %d in the condition on %s", types.DecodeInteger(index), column.Name)
		return false
	}
	t, value := subject(column.Type, j.output(partition.Value, column), p)
	isNull := func(operand []byte) bool {
		// A collection that is not frozen cannot be empty: it has no cells then, and reads as null.
		compared := p.Element == nil && p.Operator != partition.Contains && p.Operator != partition.ContainsKey
		return operand == nil || compared && t.IsCollection() && t.MultiCell() && len(operand) == 4
	}
	switch p.Operator {
	case partition.Equal, partition.NotEqual, partition.In:
		equal := slices.ContainsFunc(p.Values, func(operand []byte) bool {
			return value == nil && isNull(operand) || t.Compare(value, operand) == 0
		})
		return equal != (p.Operator == partition.NotEqual)
	}
	if isNull(p.Values[0]) {
		j.err = cqlerr.Invalidf("Invalid comparison with null or an empty collection in the condition on %s: "+
			"only =, != and IN can test for those", column.Name)
		return false
	}
	return Matches(t, value, p.Operator, p.Values)
}

// report returns the rows that a failed check shows: those that its conditions name, in row order, or if they
// name none the partition's first. Failing those, the static row stands alone.
func (j *judge) report() partition.Page {
	var named [][]byte
	for _, c := range j.mutation.Check.Conditions {
		if !c.Static {
			named = append(named, c.Clustering)
		}
	}
	slices.SortFunc(named, bytes.Compare)
	j.static = j.visible(j.static, true)

	var page partition.Page
	show := func(row *partition.Row, err error) {
		if j.load(j.visible(row, false), err) {
			j.appendRow(&page)
		}
	}
	for _, clustering := range slices.CompactFunc(named, bytes.Equal) {
		show(j.rows.Row(clustering))
	}
	if len(named) == 0 {
		show(j.firstShown())
	}
	if page.Count == 0 && j.hasStatics() {
		j.setRow(nil)
		j.appendRow(&page)
	}
	return page
}

// The search for a row to show holds up the range's other writes.
const maxRowsSearched = 1000

// firstShown returns the first row that exists in the columns which Cassandra reads for a check on statics alone.
func (j *judge) firstShown() (*partition.Row, error) {
	searched := 0
	return j.rows.First(func(row *partition.Row) bool {
		searched++
		return j.mutation.Check.ShowsRegulars || row.Inserted || searched == maxRowsSearched
	})
}

func (j *judge) appendRow(page *partition.Page) {
	for _, output := range j.mutation.Check.Outputs {
		page.Rows = j.appendOutput(page.Rows, output.Kind, j.column(output.Column))
	}
	page.Count++
}

// visible returns as much of a row as Cassandra reads for a check: all of it if the write concerns rows of its
// sort, static or not, and otherwise only the columns that have conditions.
func (j *judge) visible(row *partition.Row, static bool) *partition.Row {
	check := j.mutation.Check
	if row == nil || static && check.ShowsStatics || !static && check.ShowsRegulars {
		return row
	}
	tested := map[schema.ColumnID]bool{}
	for _, c := range check.Conditions {
		for _, p := range c.Predicates {
			tested[p.Column] = true
		}
	}
	cells := slices.DeleteFunc(slices.Clone(row.Cells), func(cell partition.Cell) bool { return !tested[cell.Column] })
	return &partition.Row{Clustering: row.Clustering, Exact: row.Exact, Cells: cells}
}
