package storage

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// naive is one table kept the obvious way: a delete removes what it covers at once, a write is checked against
// every delete, and each is forgotten the second its grace ends. It shares only package eval with storage.
type naive struct {
	table      *schema.Table
	partitions map[string]*naivePartition
}

type naivePartition struct {
	table     *schema.Table
	now       int64
	rows      map[string][]naiveCell // by clustering key, with the static row under staticName
	intervals []naiveInterval
}

const staticName = "\x00"

type naiveInterval struct {
	slice     partition.Slice
	static    bool
	timestamp partition.Micros
	purge     int64
}

// A naiveCell's column is rowDelete, rowMarker or a column id.
const rowDelete, rowMarker = -2, -1

type naiveCell struct {
	column             int
	path, value, exact []byte
	dead               bool
	timestamp          partition.Micros
	expires, purge     int64
}

func (n *naive) partition(key []byte, now partition.Micros) *naivePartition {
	p := n.partitions[string(key)]
	if p == nil {
		p = &naivePartition{table: n.table, rows: map[string][]naiveCell{}}
		n.partitions[string(key)] = p
	}
	p.now = int64(now / 1e6)
	return p
}

func (p *naivePartition) forget() {
	p.intervals = slices.DeleteFunc(p.intervals, func(i naiveInterval) bool { return i.purge <= p.now })
	for name, cells := range p.rows {
		p.rows[name] = slices.DeleteFunc(cells, func(c naiveCell) bool { return c.purge != 0 && c.purge <= p.now })
	}
}

func (i naiveInterval) covers(name string) bool {
	return (name == staticName && i.static) || (name != staticName && i.slice.Contains([]byte(name)))
}

func (p *naivePartition) compare(a, b naiveCell) int {
	if a.column != b.column || a.column < 0 {
		return cmp.Compare(a.column, b.column)
	}
	return p.table.ColumnByID(schema.ColumnID(a.column)).Type.PathType().Compare(a.path, b.path)
}

// hides reports whether a write of b is lost to a.
func (p *naivePartition) hides(a, b naiveCell) bool {
	if p.compare(a, b) != 0 {
		return a.dead && a.timestamp >= b.timestamp && (a.column == rowDelete || (a.column == b.column && a.path == nil))
	}
	switch {
	case a.timestamp != b.timestamp:
		return a.timestamp > b.timestamp
	case a.dead != b.dead:
		return a.dead
	}
	return cmp.Or(cmp.Compare(a.expires, b.expires), cmp.Compare(a.purge, b.purge),
		bytes.Compare(a.value, b.value), bytes.Compare(a.path, b.path), bytes.Compare(a.exact, b.exact)) >= 0
}

func (p *naivePartition) put(name string, c naiveCell) {
	if slices.ContainsFunc(p.intervals, func(i naiveInterval) bool { return i.covers(name) && i.timestamp >= c.timestamp }) ||
		slices.ContainsFunc(p.rows[name], func(old naiveCell) bool { return p.hides(old, c) }) {
		return
	}
	p.rows[name] = append(slices.DeleteFunc(p.rows[name], func(old naiveCell) bool { return p.hides(c, old) }), c)
	slices.SortFunc(p.rows[name], p.compare)
}

func (p *naivePartition) isLive(c naiveCell) bool {
	return !c.dead && (c.expires == 0 || c.expires > p.now)
}

func (p *naivePartition) live(name string) (row *partition.Row) {
	newest := partition.Micros(math.MinInt64)
	for _, c := range p.rows[name] {
		if !p.isLive(c) {
			continue
		}
		if row == nil {
			row = &partition.Row{Clustering: []byte(name)}
		}
		if c.timestamp > newest {
			newest, row.Exact = c.timestamp, c.exact
		}
		row.Inserted = row.Inserted || c.column < 0
		if c.column >= 0 {
			row.Cells = append(row.Cells, partition.Cell{
				Column: schema.ColumnID(c.column), Path: c.path, Value: append([]byte{}, c.value...), Timestamp: c.timestamp, ExpiresSeconds: c.expires,
			})
		}
	}
	return row
}

func (p *naivePartition) liveRows() (rows []*partition.Row) {
	for _, name := range slices.Sorted(maps.Keys(p.rows)) {
		if row := p.live(name); row != nil && name != staticName {
			rows = append(rows, row)
		}
	}
	return rows
}

func (p *naivePartition) Static() (*partition.Row, error)        { return p.live(staticName), nil }
func (p *naivePartition) Row(key []byte) (*partition.Row, error) { return p.live(string(key)), nil }

func (p *naivePartition) First(wanted func(*partition.Row) bool) (*partition.Row, error) {
	return append(slices.DeleteFunc(p.liveRows(), func(row *partition.Row) bool { return !wanted(row) }), nil)[0], nil
}

func rowName(c partition.Change) string {
	if c.Kind == partition.UpdateStatic {
		return staticName
	}
	return string(c.Clustering)
}

func (p *naivePartition) interval(c partition.Change) (naiveInterval, bool) {
	return naiveInterval{slice: partition.Slice{Start: c.Clustering, End: c.End}, static: c.Kind == partition.DeletePartition},
		c.Kind >= partition.DeleteRange && len(p.table.Clustering) > 0
}

// floor returns the least timestamp that a conditional write may have.
func (p *naivePartition) floor(changes []partition.Change) partition.Micros {
	newest := partition.Micros(math.MinInt64)
	for _, change := range changes {
		interval, isInterval := p.interval(change)
		for name, cells := range p.rows {
			for _, c := range cells {
				if (isInterval && interval.covers(name) && p.isLive(c)) || (!isInterval && name == rowName(change)) {
					newest = max(newest, c.timestamp)
				}
			}
		}
		for _, i := range p.intervals {
			if !isInterval && i.covers(rowName(change)) {
				newest = max(newest, i.timestamp)
			}
		}
	}
	return newest + 1
}

// plan returns the writes of a mutation as a function, so that a command is refused before any is made.
func (p *naivePartition) plan(m *partition.Mutation, now partition.Micros, clock *partition.Micros) (func(), error) {
	floor := partition.Micros(math.MinInt64)
	if m.Check != nil {
		floor = p.floor(m.Changes)
	}
	var writes []func()
	graceEnd := p.now + int64(p.table.GCGraceSeconds) + 1
	for position, change := range m.Changes {
		if change.Timestamp == partition.NoTimestamp {
			change.Timestamp = now
		}
		if p.table.IsCounter() {
			*clock++
			change.Timestamp = *clock
		}
		dead := naiveCell{dead: true, timestamp: max(change.Timestamp, floor), purge: graceEnd}
		live := naiveCell{timestamp: dead.timestamp, exact: change.Exact}
		if m.Check != nil && (change.Kind >= partition.DeleteRange || (change.Kind == partition.DeleteRow && len(p.table.Clustering) == 0)) {
			dead.timestamp--
		}
		if change.TTLSeconds > 0 {
			live.expires = int64(now/1e6) + int64(change.TTLSeconds)
			live.purge = max(live.expires, graceEnd)
		}
		name := rowName(change)
		put := func(c naiveCell, column int, path, value []byte) {
			c.column, c.path, c.value = column, path, value
			writes = append(writes, func() { p.put(name, c) })
		}
		if interval, ok := p.interval(change); ok {
			interval.timestamp, interval.purge = dead.timestamp, graceEnd
			writes = append(writes, func() { p.deleteInterval(interval) })
		} else if change.Kind >= partition.DeleteRow {
			put(dead, rowDelete, nil, nil)
		} else if change.Kind == partition.Insert {
			put(live, rowMarker, nil, nil)
		}
		edits, err := eval.Resolve(p.table, change.Edits, p.live(name))
		if err != nil {
			return nil, err
		}
		for i, edit := range edits {
			column := int(edit.Column)
			cellsNow := func() []naiveCell {
				return slices.DeleteFunc(slices.Clone(p.rows[name]), func(c naiveCell) bool { return c.column != column || !p.isLive(c) })
			}
			switch edit.Op {
			case partition.Set, partition.SetElement:
				put(live, column, edit.Path, edit.Value)
			case partition.Delete, partition.DeleteElement:
				put(dead, column, edit.Path, nil)
			case partition.Clear:
				earlier := dead
				earlier.timestamp--
				put(earlier, column, nil, nil)
			case partition.Append:
				put(live, column, slices.Concat([]byte{1}, types.EncodeBigint(int64(now)), []byte{byte(position), byte(i)}), edit.Value)
			case partition.Prepend:
				put(live, column, slices.Concat([]byte{0}, types.EncodeBigint(-int64(now)), []byte{^byte(position), byte(i)}), edit.Value)
			case partition.Increment:
				writes = append(writes, func() {
					sum, c := types.DecodeBigint(edit.Value), live
					for _, old := range cellsNow() {
						sum += types.DecodeBigint(old.value)
					}
					c.column, c.value = column, types.EncodeBigint(sum)
					p.rows[name] = slices.DeleteFunc(p.rows[name], func(old naiveCell) bool { return old.column == column })
					p.put(name, c)
				})
			}
		}
	}
	return func() {
		for _, write := range writes {
			write()
		}
	}, nil
}

func (p *naivePartition) deleteInterval(i naiveInterval) {
	p.intervals = append(p.intervals, i)
	for name, cells := range p.rows {
		p.rows[name] = slices.DeleteFunc(cells, func(c naiveCell) bool { return i.covers(name) && c.timestamp <= i.timestamp })
	}
}

// naiveRange applies commands to naive tables.
type naiveRange struct {
	tables map[schema.TableID]*naive
	clock  partition.Micros
}

func (r *naiveRange) table(table *schema.Table) *naive {
	if r.tables[table.ID] == nil {
		r.tables[table.ID] = &naive{table, map[string]*naivePartition{}}
	}
	return r.tables[table.ID]
}

func (r *naiveRange) dropColumn(table *schema.Table, id schema.ColumnID) {
	n := r.table(table)
	n.table = table
	for _, p := range n.partitions {
		p.table = table
		for name, cells := range p.rows {
			p.rows[name] = slices.DeleteFunc(cells, func(c naiveCell) bool { return c.column == int(id) })
		}
	}
}

// within returns the part of the range in a span. The two share their partitions.
func (r *naiveRange) within(span token.Span) *naiveRange {
	part := &naiveRange{tables: map[schema.TableID]*naive{}, clock: r.clock}
	for id, n := range r.tables {
		part.tables[id] = &naive{n.table, maps.Clone(n.partitions)}
		maps.DeleteFunc(part.tables[id].partitions, func(key string, _ *naivePartition) bool { return !span.Contains(token.Of([]byte(key))) })
	}
	return part
}

func (r *naiveRange) apply(tables []*schema.Table, mutations []partition.Mutation, now partition.Micros) (partition.Outcome, error) {
	r.clock = max(r.clock, now)
	clock := r.clock
	var writes []func()
	for i := range mutations {
		m := &mutations[i]
		p := r.table(tables[i]).partition(m.Key, r.clock)
		p.forget()
		if m.Check != nil {
			if outcome, err := eval.Judge(tables[i], m, p, r.clock); err != nil || outcome.Rejected {
				return outcome, err
			}
		}
		write, err := p.plan(m, now, &clock)
		if err != nil {
			return partition.Outcome{}, err
		}
		writes = append(writes, write)
	}
	for _, write := range writes {
		write()
	}
	r.clock = clock
	return partition.Outcome{}, nil
}

func (r *naiveRange) read(table *schema.Table, read *partition.Read, now partition.Micros) (partition.Page, error) {
	now = max(now, r.clock)
	n := r.table(table)
	var c eval.Collector
	c.Reset(table, read, now, nil)
	byToken := func(a, b string) int { return cmp.Compare(token.Of([]byte(a)), token.Of([]byte(b))) }
	for _, key := range slices.SortedFunc(maps.Keys(n.partitions), byToken) {
		if read.Key != nil && key != string(read.Key) ||
			read.Key == nil && !read.Span.Contains(token.Of([]byte(key))) ||
			read.After != nil && byToken(key, string(read.After.Key)) < 0 {
			continue
		}
		p := n.partition([]byte(key), now)
		step := c.BeginPartition([]byte(key), p.live(staticName))
		rows := p.liveRows()
		if read.Reverse {
			slices.Reverse(rows)
		}
		for ; len(rows) > 0 && step == eval.Continue; rows = rows[1:] {
			step = c.Row(rows[0])
		}
		if step == eval.Stop || c.EndPartition() == eval.Stop {
			break
		}
	}
	return c.Page()
}
