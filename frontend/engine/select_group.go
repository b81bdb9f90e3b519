package engine

import (
	"bytes"

	"flotilla/cql/expr"
	"flotilla/cql/partition"
)

// readAggregate reduces all the rows to one: from the replicas' partial results if they can give them, and
// otherwise row by row.
func (r *selectRun) readAggregate(pages *pageStream) error {
	group, env := r.plan.Selection.NewGroup(), &r.query.Env
	add, width := func(row [][]byte) error { return group.Add(env, row) }, len(r.query.Read.Outputs)
	if folds := r.query.Read.Folds; len(folds) > 0 {
		add, width = group.Merge, len(folds)
	}
	for pages.more() {
		page, err := pages.next(0)
		if err != nil {
			return err
		}
		for row := range page.All(width) {
			if err := add(row); err != nil {
				return err
			}
		}
	}
	if r.plan.Sorting != nil {
		r.result.willSort(nil)
	}
	return r.addGroup(group)
}

func (r *selectRun) addGroup(group *expr.Group) error {
	rows, err := group.AppendRow(r.result.rows, &r.query.Env)
	if err != nil {
		return err
	}
	return r.result.added(rows, 1)
}

// readGroups fills the page with whole groups. One is known to be whole only at the first row of the next,
// which the next page reads again.
func (r *selectRun) readGroups(pages *pageStream) (complete bool, err error) {
	// How many rows the groups hold is unknown, so reads start small and grow.
	const leastRows, mostRows = 64, 1 << 16
	width := len(r.query.Read.Outputs)
	g := grouper{run: r, group: r.plan.Selection.NewGroup(), last: make([][]byte, width)}
	if after := r.resume.after; after != nil {
		g.key, g.partitionGroups = bytes.Clone(after.Key), after.PartitionRows
	}
	limit := 0
	if wanted := r.rowsWanted(); wanted > 0 {
		limit = min(wanted+leastRows, mostRows)
	}
	for ; pages.more(); limit = min(2*limit, mostRows) {
		page, err := pages.next(limit)
		if err != nil {
			return false, err
		}
		for row := range page.All(width) {
			if full, err := g.take(row); full || err != nil {
				r.resume.after = g.position()
				return false, err
			}
		}
		if !g.open && g.partitionFull() {
			pages.skip(g.key)
		}
	}
	if !g.open {
		return true, nil
	}
	// As in Cassandra, a full page is never the last: some clients read until one is short.
	if err = r.addGroup(g.group); err != nil || !r.full() {
		return true, err
	}
	r.resume.after = g.position()
	return false, nil
}

// grouper cuts a stream of rows into groups.
type grouper struct {
	run   *selectRun
	group *expr.Group
	// open says that group has rows, of which last is the latest. id tells the group from its neighbours.
	open bool
	last [][]byte
	id   []byte
	// key names the current partition, of which partitionGroups have been begun.
	key             []byte
	partitionGroups int

	nextKey, nextID []byte
}

// take adds a row to its group, unless the group before it has filled the page.
func (g *grouper) take(row [][]byte) (full bool, err error) {
	grouping, env := g.run.plan.Grouping, &g.run.query.Env
	if g.nextKey, err = grouping.AppendPartitionKey(g.nextKey[:0], row); err != nil {
		return false, err
	}
	if g.nextID, err = grouping.AppendGroup(g.nextID[:0], env, row); err != nil {
		return false, err
	}
	newPartition := !bytes.Equal(g.nextKey, g.key)
	if g.open && (newPartition || !bytes.Equal(g.nextID, g.id)) {
		g.open = false
		if err := g.run.addGroup(g.group); err != nil || g.run.full() {
			return true, err
		}
	}
	if newPartition {
		g.key, g.nextKey, g.partitionGroups = g.nextKey, g.key, 0
	}
	if !g.open {
		if g.partitionFull() {
			return false, nil
		}
		g.open, g.id, g.nextID = true, g.nextID, g.id
		g.partitionGroups++
		g.run.noteSortKey(row)
	}
	copy(g.last, row)
	return false, g.group.Add(env, row)
}

func (g *grouper) partitionFull() bool {
	limit := g.run.query.PerPartitionLimit
	return limit > 0 && g.partitionGroups >= limit
}

// position returns the place of the last row that a group took.
func (g *grouper) position() *partition.Position {
	clustering := g.run.plan.Grouping.AppendClustering(nil, g.last)
	return &partition.Position{
		Key: g.key, Clustering: clustering, PartitionRows: g.partitionGroups,
		PartitionDone: len(clustering) == 0 || g.partitionFull(),
	}
}
