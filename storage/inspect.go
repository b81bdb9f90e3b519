package storage

import (
	"bytes"
	"runtime/debug"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

// Inspector shows the owner of a batch one table's live rows, with all writes so far, alike on every replica.
// A row is valid until the next call.
type Inspector struct{ a *applier }

// Sight says whether held deletes count.
type Sight bool

// The two ways to see a partition.
const (
	AsRead     Sight = false
	BeforeHeld Sight = true
)

// Inspect, inside a batch, advances the range's clock to now and calls look. An error means that the range has failed.
func (r *Range) Inspect(table *schema.Table, now partition.Micros, look func(*Inspector)) (err error) {
	v, err := r.hold()
	if err != nil {
		return err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	a := r.newApplier(v, now)
	a.table, a.sources, a.now = table, v.table(table.ID, allWrites, r.store.cache), row.SecondsOf(r.clock)
	a.inspector.a = a
	look(&a.inspector)
	a.release()
	return nil
}

// Enter turns to a partition.
func (in *Inspector) Enter(t token.Token, key []byte, sight Sight) {
	in.a.prefix = row.AppendPrefix(in.a.prefix[:0], t, key)
	in.enter(sight)
}

// Token returns that of the partition.
func (in *Inspector) Token() token.Token { return row.Token(in.a.prefix) }

func (in *Inspector) enter(sight Sight) {
	if in.a.look(); sight == BeforeHeld {
		in.a.cover = in.a.coverBeforeHeld()
	}
}

// Row returns one row of the partition, or nil.
func (in *Inspector) Row(clustering []byte) *partition.Row {
	found, _ := in.a.Row(clustering)
	return found
}

// Walk visits the rows of a slice of the partition until visit returns false, and reports whether it saw all.
func (in *Inspector) Walk(slice partition.Slice, visit func(*partition.Row) bool) bool {
	in.a.it.open(&in.a.sources, in.a.prefix, false)
	return in.a.walk(slice, visit)
}

// Scan visits the table's rows, in order and with their partition keys, from a position on; nil is the first.
// It returns the position of the row for which visit returned false, or nil at the end. Positions begin with
// the token, so they hold in both halves of a split.
func (in *Inspector) Scan(from []byte, visit func(key []byte, row *partition.Row) bool) (next []byte) {
	a := in.a
	if from = bytes.Clone(from); len(from) == 0 {
		from = bytes.Clone(firstKey)
	}
	a.open(a.sources, a.now)
	a.it.open(&a.sources, nil, false)
	for {
		a.it.advance(from)
		a.it.skipDead(a.now)
		if a.it.key() == nil {
			return nil
		}
		a.prefix = append(a.prefix[:0], row.Prefix(a.it.key())...)
		a.enter()
		// The iterator is past the rows before from, and never goes back.
		a.walk(partition.Slice{}, func(live *partition.Row) bool {
			if !visit(row.PartitionKey(a.prefix), live) {
				next = a.appendKey(nil, row.KindRegular, live.Clustering)
			}
			return next == nil
		})
		if next != nil {
			return next
		}
		from = a.appendKey(from[:0], row.KindEnd, nil)
	}
}
