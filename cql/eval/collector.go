package eval

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// Step tells a Collector's driver what to do next.
type Step uint8

// The steps.
const (
	Continue      Step = iota
	SkipPartition      // send no more rows of this partition, and call EndPartition
	Stop               // call nothing more but Page
)

const (
	// A page travels on a stream that other calls share, and is held in memory whole.
	maxPageBytes = 1 << 20
	// A read holds a storage transaction open. This many rows and partitions take a few milliseconds.
	maxExamined = 1 << 15
)

// Collector turns rows into the Page that answers a Read. Its zero value is ready, and once it has been used
// it allocates only for a page's Next and for folds.
//
//	c.Reset(table, read, now, buf)
//	for each partition in ring order (by token, then key), from read.After.Key on if that is set:
//		step := c.BeginPartition(key, static)
//		for each live row in c.Slices(), backwards if read.Reverse, while step == Continue:
//			step = c.Row(row)
//		if step == Stop || c.EndPartition() == Stop { break }
//	page, err := c.Page()
//
// Rows outside c.Slices() are ignored, so a simple driver may send them all. A partition with nothing live may
// be sent or not.
type Collector struct {
	view view
	read *partition.Read
	// The columns of read.Outputs and read.Filters, and one aggregator for each of read.Folds.
	outputs, filters []*schema.Column
	aggregators      []Aggregator
	filtersRows      bool // some filter is on a clustering or regular column
	// sortedChoices holds for each filter its values in order, if it is a long IN list, and otherwise nil.
	sortedChoices [][][]byte
	folded        []foldedFilter // one for each filter

	ranking           ranking
	page              partition.Page
	matched, examined int
	stopped           bool

	// The current partition.
	key           []byte
	slices        []partition.Slice
	partitionRows int
	// staticAlone holds for as long as the static row would be returned in place of any other.
	staticAlone bool

	// Memory for the slices of a resumed partition.
	remaining []partition.Slice
	resumeKey []byte
}

var everyRow = []partition.Slice{{}}

// Reset starts a read. The page's rows are appended to buf[:0].
func (c *Collector) Reset(table *schema.Table, read *partition.Read, now partition.Micros, buf []byte) {
	c.view.reset(table, now)
	c.read, c.page = read, partition.Page{Rows: buf[:0]}
	c.outputs, c.filters, c.filtersRows = c.outputs[:0], c.filters[:0], false
	c.matched, c.examined, c.sortedChoices, c.folded = 0, 0, c.sortedChoices[:0], c.folded[:0]
	for _, output := range read.Outputs {
		c.outputs = append(c.outputs, c.view.column(output.Column))
	}
	for i := range read.Filters {
		column := c.view.column(read.Filters[i].Column)
		c.filters, c.filtersRows = append(c.filters, column), c.filtersRows || variesByRow(column)
		c.sortedChoices = append(c.sortedChoices, sortLongChoices(column.Type, &read.Filters[i]))
		c.folded = append(c.folded, newFoldedFilter(table, &read.Filters[i]))
	}
	c.aggregators = slices.Grow(c.aggregators[:0], len(read.Folds))[:len(read.Folds)]
	for i, fold := range read.Folds {
		switch {
		case fold.Kind == partition.CountRows:
			c.aggregators[i].Reset(fold.Kind, nil)
		case fold.Output < len(c.outputs):
			c.aggregators[i].Reset(fold.Kind, OutputType(read.Outputs[fold.Output].Kind, c.outputs[fold.Output].Type))
		default:
			c.view.err = fmt.Errorf("a fold names output %d of %d", fold.Output, len(c.outputs))
		}
	}
	if read.Nearest != nil {
		c.resetRanking()
	}
	c.stopped = c.view.err != nil
}

// sortLongChoices spares each row a walk through an IN list, which may have many thousands of values.
func sortLongChoices(t *types.Type, filter *partition.Predicate) [][]byte {
	const mostWalked = 16
	if filter.Operator != partition.In || filter.Element != nil || len(filter.Values) <= mostWalked {
		return nil
	}
	return slices.SortedFunc(slices.Values(filter.Values), t.Compare)
}

func variesByRow(column *schema.Column) bool {
	return column.Role == schema.Clustering || column.Role == schema.Regular
}

// BeginPartition starts a partition. static may be nil. Both must stay valid until EndPartition.
func (c *Collector) BeginPartition(key []byte, static *partition.Row) Step {
	if c.stopped {
		return Stop
	}
	c.view.setPartition(key, static)
	c.key, c.slices, c.partitionRows, c.staticAlone = key, c.read.Slices, 0, false
	if len(c.slices) == 0 {
		c.slices, c.staticAlone = everyRow, !c.filtersRows && c.view.hasStatics()
	}
	if after := c.read.After; after != nil && bytes.Equal(after.Key, key) {
		c.resume(after)
	}
	if len(c.slices) == 0 || !c.passes(false) {
		return c.skipPartition()
	}
	if c.read.Distinct && c.staticAlone {
		return SkipPartition // the static row already shows that the partition is live
	}
	return Continue
}

func (c *Collector) skipPartition() Step {
	c.slices, c.staticAlone = nil, false
	return SkipPartition
}

// resume cuts what earlier pages covered from the partition's slices.
func (c *Collector) resume(after *partition.Position) {
	c.partitionRows, c.staticAlone = after.PartitionRows, false
	if after.PartitionDone || len(after.Clustering) == 0 || c.partitionFull() {
		c.slices = nil
		return
	}
	ahead := partition.Slice{End: after.Clustering}
	if !c.read.Reverse {
		c.resumeKey = append(append(c.resumeKey[:0], after.Clustering...), 0)
		ahead = partition.Slice{Start: c.resumeKey}
	}
	c.remaining = c.remaining[:0]
	for _, slice := range c.slices {
		if slice, ok := slice.Intersect(ahead); ok {
			c.remaining = append(c.remaining, slice)
		}
	}
	c.slices = c.remaining
}

// Slices returns what is wanted of this partition: the read's slices, or one for every row, less what earlier
// pages covered. They ascend even if the read is reversed.
func (c *Collector) Slices() []partition.Slice { return c.slices }

func (c *Collector) wants(clustering []byte) bool {
	if len(c.slices) == 1 {
		return &c.slices[0] == &everyRow[0] || c.slices[0].Contains(clustering)
	}
	i := sort.Search(len(c.slices), func(i int) bool { return bytes.Compare(c.slices[i].Start, clustering) > 0 })
	return i > 0 && c.slices[i-1].Contains(clustering)
}

// Row takes a live row, which is borrowed only for the call.
func (c *Collector) Row(row *partition.Row) Step {
	if c.stopped {
		return Stop
	}
	if !c.wants(row.Clustering) {
		return Continue
	}
	c.view.setRow(row)
	c.examined++
	c.staticAlone = false
	if !c.filtersRows || c.passes(true) {
		c.emit()
	}
	done := c.partitionFull() || len(row.Clustering) == 0
	switch {
	case c.pageFull():
		return c.stop(row.Clustering, done)
	case done:
		return c.skipPartition()
	}
	return Continue
}

// Pass takes the place of Row for one that an index listed in vain, which costs as much.
func (c *Collector) Pass(clustering []byte) Step {
	if c.examined++; c.pageFull() {
		return c.stop(clustering, len(clustering) == 0)
	}
	return Continue
}

// EndPartition returns Continue or Stop.
func (c *Collector) EndPartition() Step {
	if c.stopped {
		return Stop
	}
	c.examined++
	if c.staticAlone {
		c.view.setRow(nil)
		c.emit()
	}
	if c.pageFull() {
		return c.stop(nil, true)
	}
	return Continue
}

// passes applies the filters on the row's columns, or else those on the partition's.
func (c *Collector) passes(ofRow bool) bool {
	for i, column := range c.filters {
		if variesByRow(column) == ofRow {
			filter := &c.read.Filters[i]
			t, value := subject(column.Type, c.view.output(partition.Value, column), filter)
			operands := filter.Values
			if sorted := c.sortedChoices[i]; sorted != nil {
				at, _ := slices.BinarySearchFunc(sorted, value, t.Compare)
				operands = sorted[at:min(at+1, len(sorted))]
			}
			if folded := &c.folded[i]; folded.applies() {
				if !folded.matches(t, value, filter.Operator) {
					return false
				}
			} else if !Matches(t, value, filter.Operator, operands) {
				return false
			}
		}
	}
	return true
}

func (c *Collector) emit() {
	c.matched++
	c.partitionRows++
	if c.read.Nearest != nil {
		c.rank()
		return
	}
	for i, fold := range c.read.Folds {
		var value []byte
		if fold.Kind != partition.CountRows {
			value = c.view.output(c.read.Outputs[fold.Output].Kind, c.outputs[fold.Output])
		}
		c.aggregators[i].Add(value)
	}
	if len(c.read.Folds) > 0 {
		return
	}
	rows := c.page.Rows
	for i, column := range c.outputs {
		rows = c.view.appendOutput(rows, c.read.Outputs[i].Kind, column)
	}
	c.page.Rows, c.page.Count = rows, c.matched
}

func (c *Collector) partitionFull() bool {
	limit := c.read.PerPartitionLimit
	if c.read.Distinct {
		limit = 1
	}
	return limit > 0 && c.partitionRows >= limit
}

func (c *Collector) pageFull() bool {
	return c.read.Limit > 0 && c.matched >= c.read.Limit ||
		len(c.page.Rows) >= maxPageBytes || c.examined >= maxExamined && c.read.Nearest == nil || c.view.err != nil
}

// stop ends the page behind a row, or behind the whole partition.
func (c *Collector) stop(clustering []byte, partitionDone bool) Step {
	c.stopped = true
	if partitionDone && c.read.Key != nil {
		return Stop
	}
	keys, split := slices.Concat(c.key, clustering), len(c.key)
	c.page.Next = &partition.Position{
		Key: keys[:split:split], Clustering: keys[split:], PartitionDone: partitionDone, PartitionRows: c.partitionRows,
	}
	return Stop
}

// Page returns the answer, which shares no memory with c. With Folds it holds one row of Aggregator states, or
// none if no row matched. It fails if the read does not fit the table, or a key is corrupt.
func (c *Collector) Page() (partition.Page, error) {
	page := c.page
	if c.view.err != nil {
		return partition.Page{}, c.view.err
	}
	if c.read.Nearest != nil {
		return c.rankedPage(), nil
	}
	if len(c.aggregators) > 0 && c.matched > 0 {
		for i := range c.aggregators {
			page.Rows = types.AppendValue(page.Rows, c.aggregators[i].State())
		}
		page.Count = 1
	}
	return page, nil
}
