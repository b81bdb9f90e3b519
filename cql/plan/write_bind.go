package plan

import (
	"cmp"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// A BoundWrite that grew past these lets go of its memory, so that a pool of them stays small.
const maxKeptEdits, maxKeptKeyBytes = 1024, 64 << 10

// BoundWrite is a Write with the values of one execution. After Reset it may be bound again, and then a
// statement on single-cell columns allocates nothing.
type BoundWrite struct {
	// Write has no mutations if there is nothing to change. Several changes may share their Edits.
	partition.Write
	Warnings []string

	// tables holds the table of each mutation.
	tables []*schema.Table
	// changeCount and byteCount measure what IN has multiplied out.
	changeCount, byteCount int
	// clusteringBytes sums the clustering values, as written, of the rows that each statement names.
	clusteringBytes int

	env                     expr.Env
	memory                  whereMemory
	changes                 []partition.Change // of the current statement
	edits                   []partition.Edit
	parts                   [][]byte
	check                   partition.Check
	mutationIndex, rowIndex placeIndex
}

// Reset lets go of the values that b was bound to.
func (b *BoundWrite) Reset() {
	if b.changeCount+cap(b.edits)+cap(b.parts) > maxKeptEdits || cap(b.memory.bytes) > maxKeptKeyBytes {
		*b = BoundWrite{}
		return
	}
	for i := range b.Mutations {
		b.Mutations[i] = partition.Mutation{Changes: emptied(b.Mutations[i].Changes)}
	}
	b.memory.reset()
	b.env.Reset()
	*b = BoundWrite{
		Mutations: b.Mutations[:0], tables: emptied(b.tables), memory: b.memory,
		changes: emptied(b.changes), edits: emptied(b.edits), parts: b.parts, env: b.env,
		check: partition.Check{Conditions: emptied(b.check.Conditions)},
	}
}

func emptied[T any](items []T) []T {
	clear(items)
	return items[:0]
}

// Bind fills a new or Reset b, which borrows the values. valuesOf gives those of each statement: for any Write
// that JoinWrites did not make they are the same. timestamp is for the statements that state none.
func (w *Write) Bind(b *BoundWrite, level partition.Consistency, timestamp partition.Micros, valuesOf func(statement int) [][]byte) error {
	if err := w.checkLevel(level); err != nil {
		return err
	}
	for i, m := range w.statements {
		b.env.Values = valuesOf(i)
		stated := m.timestamp
		if stated == nil && w.batch != nil {
			stated = w.batch.timestamp
		}
		at, err := bindTimestamp(&b.env, stated, timestamp)
		if err != nil {
			return err
		}
		if err := b.bindStatement(m, at, w.Report != nil); err != nil {
			return err
		}
	}
	for i, table := range b.tables {
		if err := checkVectors(table, &b.Mutations[i]); err != nil {
			return err
		}
	}
	b.Consistency, b.Kind = level, w.kind(len(b.Mutations))
	switch {
	case w.Report != nil && len(b.Mutations) != 1:
		return cqlerr.Invalidf("Batch with conditions cannot span multiple partitions")
	case w.Report != nil:
		b.check.Outputs, b.check.ShowsStatics, b.check.ShowsRegulars = w.Report.outputs, w.Report.showsStatics, w.Report.showsRegulars
		b.Mutations[0].Check = &b.check
	case w.batch != nil && len(b.Mutations) > 1:
		return b.checkBatch(w.batch.kind)
	}
	return nil
}

func (w *Write) checkLevel(level partition.Consistency) error {
	switch {
	case level.IsSerial():
		return cqlerr.Invalidf("%s is not a consistency level for writes: use another, such as QUORUM. "+
			"It belongs in the serial consistency of a conditional write", level)
	case level == partition.Any && w.changesCounters():
		return cqlerr.Invalidf("Consistency level ANY is not supported for counters: use ONE or above")
	}
	return nil
}

func (w *Write) kind(mutations int) partition.WriteKind {
	switch {
	case w.Report != nil:
		return partition.Conditional
	case w.changesCounters():
		return partition.CounterWrite
	case mutations <= 1:
		return partition.Simple
	case w.batch != nil && w.batch.kind == syntax.Logged:
		return partition.LoggedBatch
	}
	return partition.UnloggedBatch
}

func bindTimestamp(env *expr.Env, term *expr.Expr, otherwise partition.Micros) (partition.Micros, error) {
	if term == nil {
		return otherwise, nil
	}
	value, unset, err := term.EvalOrUnset(env)
	if unset || err != nil {
		return otherwise, err
	}
	timestamp := partition.Micros(types.DecodeBigint(value))
	if len(value) == 0 {
		return 0, cqlerr.Invalidf("Invalid null value of timestamp: bind a number, or leave it unset")
	} else if timestamp == partition.NoTimestamp {
		return 0, cqlerr.Invalidf("Out of bound timestamp: it must be above %d", timestamp)
	}
	return timestamp, nil
}

func (m *modification) bindTTL(env *expr.Env) (int32, error) {
	if m.ttl == nil {
		return m.table.DefaultTTLSeconds, nil
	}
	value, unset, err := m.ttl.EvalOrUnset(env)
	if unset || err != nil {
		return m.table.DefaultTTLSeconds, err
	}
	switch seconds := types.DecodeInt(value); {
	case seconds < 0:
		return 0, cqlerr.Invalidf("A TTL must be greater or equal to 0, but was %d", seconds)
	case seconds > schema.MaxTTLSeconds:
		return 0, cqlerr.Invalidf("ttl is too large: %d seconds is over the limit of %d (20 years)", seconds, schema.MaxTTLSeconds)
	default:
		return seconds, nil
	}
}

// bindStatement makes the statement's changes once, and gives them to each partition that it names.
func (b *BoundWrite) bindStatement(m *modification, timestamp partition.Micros, conditional bool) error {
	env := &b.env
	ttl, err := m.bindTTL(env)
	if err != nil {
		return err
	}
	if m.json != nil {
		if env, err = m.json.bind(env, m.table); err != nil {
			return err
		}
	}
	keys, err := m.where.bindKeys(env, &b.memory)
	if err != nil {
		return err
	}
	b.changes = emptied(b.changes)
	base := partition.Change{Kind: m.rowChange, Timestamp: timestamp, TTLSeconds: ttl}
	if m.rowChange == partition.DeleteRow && !m.where.namesRows() {
		err = b.bindRanges(env, m, base)
	} else {
		err = b.bindRows(env, m, base)
	}
	if err != nil || len(b.changes) == 0 && !conditional {
		return err
	}
	if err := b.account(keys); err != nil {
		return err
	}
	for _, key := range keys {
		mutation := b.mutation(m.table, key)
		if mutation.Table != partition.Ref(m.table) { // The table changed between two parts of JoinWrites.
			return partition.ErrStaleSchema
		}
		mutation.Changes = append(mutation.Changes, b.changes...)
	}
	return nil
}

func (b *BoundWrite) bindRanges(env *expr.Env, m *modification, change partition.Change) error {
	if !m.where.restricts(schema.Clustering) {
		change.Kind = partition.DeletePartition
		b.changes = append(b.changes, change)
		return nil
	}
	ranges, err := m.where.bindSlices(env, &b.memory)
	for _, slice := range ranges {
		change.Kind, change.Clustering, change.End = partition.DeleteRange, slice.Start, slice.End
		b.changes = append(b.changes, change)
	}
	return err
}

func (b *BoundWrite) bindRows(env *expr.Env, m *modification, base partition.Change) error {
	rows, err := m.where.bindPrefixes(env, &b.memory)
	if err != nil || rows.count == 0 {
		return err
	}
	row, static := base, base
	if row.Edits, err = b.bindEdits(env, m.regular); err != nil {
		return err
	}
	if static.Edits, err = b.bindEdits(env, m.static); err != nil {
		return err
	}
	if len(m.table.Indexes) > 0 {
		if err := cmp.Or(checkIndexedEdits(m.table, row.Edits), checkIndexedEdits(m.table, static.Edits)); err != nil {
			return err
		}
	}
	if static.Kind = partition.UpdateStatic; len(static.Edits) > 0 {
		b.changes = append(b.changes, static)
	}
	if rows.count > 1 && slices.ContainsFunc(static.Edits, accumulates) {
		// Cassandra changes the static columns once for each row.
		b.changes = slices.Repeat(b.changes, rows.count)
	}
	if m.onlyStatics {
		return b.bindConditions(env, m, nil)
	}
	for i := range rows.count {
		values := rows.at(i)
		if err := partition.CheckClustering(m.table, values); err != nil {
			return err
		}
		for _, value := range values {
			b.clusteringBytes += len(value)
		}
		start := len(b.memory.bytes)
		b.memory.bytes = partition.AppendClustering(b.memory.bytes, m.table, values)
		row.Clustering, row.Exact = b.memory.since(start), partition.Exact(m.table, values)
		if len(row.Edits) > 0 || row.Kind != partition.Update {
			b.changes = append(b.changes, row)
		}
	}
	return b.bindConditions(env, m, row.Clustering)
}

func accumulates(edit partition.Edit) bool {
	return edit.Op == partition.Increment || edit.Op == partition.Append || edit.Op == partition.Prepend
}

// account refuses a write that IN multiplies past what one statement could spell out.
func (b *BoundWrite) account(keys []Key) error {
	if b.changeCount += len(keys) * len(b.changes); b.changeCount > maxCombinations {
		return cqlerr.Invalidf("One statement or batch may change at most %d rows: split it into several", maxCombinations)
	}
	for i := range b.changes {
		change := &b.changes[i]
		size := len(change.Clustering) + len(change.End)
		for j := range change.Edits {
			size += editOverheadBytes + len(change.Edits[j].Path) + len(change.Edits[j].Value)
		}
		if b.byteCount += len(keys) * size; b.byteCount > maxCombinationBytes {
			return cqlerr.Invalidf("One statement or batch may write at most %d MiB: split it into several", maxCombinationBytes>>20)
		}
	}
	return nil
}

// editOverheadBytes is about what an edit takes in the log beside its path and value.
const editOverheadBytes = 4

// mutation returns the one mutation of a partition.
func (b *BoundWrite) mutation(table *schema.Table, key Key) *partition.Mutation {
	at := func(i int) place { return place{b.Mutations[i].Table.ID, b.Mutations[i].Key} }
	i, found := b.mutationIndex.find(len(b.Mutations), at, place{table.ID, key.Bytes})
	if !found {
		// Growing in place keeps the memory of the Changes that were here.
		b.Mutations, b.tables = slices.Grow(b.Mutations, 1)[:i+1], append(b.tables, table)
		m := &b.Mutations[i]
		m.Table, m.Token, m.Key = partition.Ref(table), key.Token, key.Bytes
	}
	return &b.Mutations[i]
}
