package storage

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// workload makes random commands and reads. Each seed has its own mix, so that some runs are full of ties,
// some of lapsed deletes, and some of long stretches of dead rows.
type workload struct {
	*rand.Rand
	tables                              []*schema.Table
	now                                 partition.Micros
	partitions, rows                    int
	deletes, ttls, oddStamps, intervals int // in percent
	secondsPassing                      int
}

type command struct {
	tables    []*schema.Table
	mutations []partition.Mutation
	now       partition.Micros
	drop      schema.TableID
	// narrowed is a table that has just lost dropColumn.
	narrowed   *schema.Table
	dropColumn schema.ColumnID
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newWorkload(seed uint64) *workload {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &workload{
		Rand: r, now: epoch, partitions: pick(r, 1, 3, 30), rows: pick(r, 3, 20, 150),
		deletes: pick(r, 5, 30, 55), ttls: pick(r, 0, 20, 95), oddStamps: pick(r, 0, 10, 70), intervals: pick(r, 0, 2, 15),
		secondsPassing: pick(r, 1, 5, 20),
	}
	for id := range schema.TableID(4) {
		w.tables = append(w.tables, w.newTable(id+1))
	}
	return w
}

// newTable makes a table whose shape follows from its id.
func (w *workload) newTable(id schema.TableID) *schema.Table {
	columns := []*schema.Column{column(schema.PartitionKey, types.Bigint)}
	regular := []*types.Type{
		types.Blob, types.Blob, types.ListOf(types.Int), types.SetOf(types.Decimal), types.MapOf(types.Text, types.Int),
		types.UDTOf("ks", "pair", []string{"a", "b"}, []*types.Type{types.Int, types.Int}),
	}
	switch id % 4 {
	case 1:
		columns = append(columns, column(schema.Clustering, types.Int), column(schema.Static, types.Blob), column(schema.Static, types.ListOf(types.Int)))
	case 2:
		columns = append(columns, &schema.Column{Role: schema.Clustering, Type: types.Decimal, Descending: true})
		regular = regular[:1]
	case 3:
		columns = append(columns, column(schema.Clustering, types.Int), column(schema.Static, types.Counter))
		regular = []*types.Type{types.Counter, types.Counter}
	}
	for _, t := range regular {
		columns = append(columns, column(schema.Regular, t))
	}
	return w.withRandomIndexes(newTable(id, pick[int32](w.Rand, 0, 2, 10, 1000), columns...))
}

func (w *workload) chance(percent int) bool { return w.IntN(100) < percent }

// decimal spells n as n or as n.0.
func (w *workload) decimal(n int) []byte {
	return types.EncodeDecimal(pick(w.Rand, apd.New(int64(n), 0), apd.New(int64(n)*10, -1)))
}

func (w *workload) clustering(table *schema.Table, n int) (key, exact []byte) {
	if len(table.Clustering) == 0 {
		return nil, nil
	}
	values := [][]byte{types.EncodeInt(int32(n))}
	if table.Clustering[0].Type.Kind == types.KindDecimal {
		values[0] = w.decimal(n)
	}
	return partition.AppendClustering(nil, table, values), partition.Exact(table, values)
}

func (w *workload) slices(table *schema.Table, count int) (result []partition.Slice) {
	var bounds [][]byte
	for range 2 * count {
		key, _ := w.clustering(table, w.IntN(w.rows+1))
		bounds = append(bounds, key)
	}
	slices.SortFunc(bounds, bytes.Compare)
	if w.chance(30) {
		bounds[0] = nil
	}
	if w.chance(30) {
		bounds[len(bounds)-1] = nil
	}
	for pair := range slices.Chunk(bounds, 2) {
		result = append(result, partition.Slice{Start: pair[0], End: pair[1]})
	}
	return result
}

func (w *workload) command() command {
	if w.now += 100; w.chance(w.secondsPassing) {
		w.now += 1e6
	}
	c := command{now: w.now}
	if w.chance(3) {
		c.now -= partition.Micros(w.IntN(3e6)) // a late delivery
	}
	if w.IntN(400) == 0 {
		i := w.IntN(len(w.tables))
		c.drop, w.tables[i] = w.tables[i].ID, w.newTable(w.tables[i].ID+4)
	}
	if i := w.IntN(len(w.tables)); w.IntN(100) == 0 && len(w.tables[i].Regular) > 1 {
		narrowed := *w.tables[i]
		c.dropColumn = pick(w.Rand, narrowed.Regular...).ID
		narrowed.Columns = slices.DeleteFunc(slices.Clone(narrowed.Columns), func(column *schema.Column) bool { return column.ID == c.dropColumn })
		c.narrowed = w.withRandomIndexes(schema.NewTable(narrowed))
		w.tables[i] = c.narrowed
	}
	for _, i := range w.Perm(len(w.tables))[:pick(w.Rand, 1, 1, 2)] {
		table := w.tables[i]
		m := mutation(table, int64(w.IntN(w.partitions)))
		for range pick(w.Rand, 1, 1, 3) {
			change, n := w.change(table), w.IntN(w.rows)
			for i := range pick(w.Rand, 1, 1, 1, 1+w.rows/8) {
				if change.Kind < partition.DeleteRange && change.Kind != partition.UpdateStatic {
					change.Clustering, change.Exact = w.clustering(table, n+i)
				}
				m.Changes = append(m.Changes, change)
			}
		}
		c.tables, c.mutations = append(c.tables, table), append(c.mutations, m)
	}
	if table := c.tables[0]; len(c.tables) == 1 && !table.IsCounter() && w.chance(20) {
		condition := partition.Condition{Kind: pick(w.Rand, partition.IfExists, partition.IfNotExists), Static: table.HasStatics() && w.chance(30)}
		if !condition.Static {
			condition.Clustering, _ = w.clustering(table, w.IntN(w.rows))
		}
		c.mutations[0].Check = &partition.Check{Conditions: []partition.Condition{condition}, Outputs: everyOutput(table)}
	}
	return c
}

func (w *workload) change(table *schema.Table) partition.Change {
	c := partition.Change{Kind: pick(w.Rand, partition.Insert, partition.Update), Timestamp: partition.NoTimestamp}
	if w.chance(w.oddStamps) {
		c.Timestamp = pick(w.Rand, partition.Micros(w.IntN(12)-2), w.now/1e6*1e6-partition.Micros(w.IntN(15)-1)*1e6)
	}
	columns := table.Regular
	switch {
	case w.chance(w.intervals):
		if c.Kind = partition.DeletePartition; len(table.Clustering) > 0 && w.chance(85) {
			slice := w.slices(table, 1)[0]
			c.Kind, c.Clustering, c.End = partition.DeleteRange, slice.Start, slice.End
		}
		return c
	case w.chance(w.deletes):
		c.Kind = partition.DeleteRow
		return c
	case table.HasStatics() && w.chance(15):
		c.Kind, columns = partition.UpdateStatic, table.Static
	case table.IsCounter():
		c.Kind = partition.Update
	}
	if table.IsCounter() && w.chance(10) {
		c.Edits = []partition.Edit{{Op: partition.Delete, Column: pick(w.Rand, columns...).ID}}
		return c
	}
	if !table.IsCounter() && w.chance(w.ttls) {
		c.TTLSeconds = 1 + w.Int32N(6)
	}
	for range w.IntN(4) {
		c.Edits = append(c.Edits, w.edit(pick(w.Rand, columns...)))
	}
	return c
}

func (w *workload) edit(column *schema.Column) partition.Edit {
	e := partition.Edit{Op: partition.SetElement, Column: column.ID, Value: types.EncodeInt(w.Int32N(4))}
	switch column.Type.Kind {
	case types.KindCounter:
		e.Op, e.Value = partition.Increment, types.EncodeBigint(w.Int64N(20)-5)
		return e
	case types.KindBlob:
		e.Op, e.Value = partition.Set, bytes.Repeat([]byte{byte(w.IntN(3))}, pick(w.Rand, 0, 1, 1, 1, 30, 900))
	case types.KindList:
		e.Op = pick(w.Rand, partition.Append, partition.Append, partition.Prepend, partition.RemoveValue)
		if w.chance(10) {
			e.Op, e.Path = pick(w.Rand, partition.SetIndex, partition.DeleteIndex), types.EncodeInt(w.Int32N(2))
		}
	case types.KindSet:
		e.Path, e.Value = w.decimal(w.IntN(6)-3), []byte{}
	case types.KindMap:
		e.Path = []byte(pick(w.Rand, "", "a", "ab", "b"))
	case types.KindUDT:
		e.Path = types.FieldPath(w.IntN(2))
	}
	switch {
	case w.chance(8):
		return partition.Edit{Op: partition.Delete, Column: column.ID}
	case column.Type.MultiCell() && w.chance(10):
		return partition.Edit{Op: partition.Clear, Column: column.ID}
	case e.Op == partition.SetElement && w.chance(25):
		e.Op, e.Value = partition.DeleteElement, nil
	}
	return e
}

func everyOutput(table *schema.Table) (outputs []partition.Output) {
	for _, column := range table.Columns {
		outputs = append(outputs, partition.Output{Column: column.ID})
		if column.Role >= schema.Static {
			outputs = append(outputs, partition.Output{Kind: partition.WriteTime, Column: column.ID}, partition.Output{Kind: partition.TTL, Column: column.ID})
		}
	}
	return outputs
}

func (w *workload) read() (*schema.Table, *partition.Read) {
	table := pick(w.Rand, w.tables...)
	read := readOf(table, int64(w.IntN(w.partitions)))
	read.Outputs, read.Limit = everyOutput(table), pick(w.Rand, 0, 0, 1, 7)
	if w.chance(20) {
		read.Key, read.Span = nil, token.Ring
		read.PerPartitionLimit = pick(w.Rand, 0, 0, 2)
		if w.chance(40) {
			a, b := mutation(table, int64(w.IntN(w.partitions))).Token, mutation(table, int64(w.IntN(w.partitions))).Token
			read.Span = token.Span{Start: min(a, b), End: max(a, b)}
		}
	}
	if len(table.Clustering) > 0 {
		if read.Reverse = read.Key != nil && w.chance(50); w.chance(50) {
			read.Slices = w.slices(table, 1+w.IntN(3))
		}
	}
	if w.chance(50) {
		if read.Filters = w.filters(table); w.chance(50) {
			read.Key, read.Span, read.Reverse = nil, token.Ring, false
		}
	}
	return table, read
}
