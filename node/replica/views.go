package replica

import (
	"bytes"
	"maps"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/view"
	"flotilla/storage"
)

// A command looks at no more rows than this, or bytes of them, beyond those that it names. That takes a
// few milliseconds, for which the range's other writes wait. Replicas must agree on these, as on a format.
var stepRows, stepBytes = 512, 512 << 10

const (
	// Each further delete in a partition rewrites those that it holds. This is some thousands of distinct ranges.
	maxHeldBytes = 256 << 10
	// A small write that names many large rows would copy them all into the outbox at once.
	maxCopiedBytes = 64 << 20
)

// pastAllRows is after every clustering key.
var pastAllRows = []byte{0xFF}

// budget is what one command has spent on looking at rows.
type budget struct{ rows, bytes int }

// spend reports whether there was room for one more row.
func (b *budget) spend(row *partition.Row) bool {
	if b.rows >= stepRows || b.bytes >= stepBytes {
		return false
	}
	b.rows, b.bytes = b.rows+1, b.bytes+sizeOf(row)
	return true
}

func sizeOf(row *partition.Row) int {
	size := len(row.Clustering)
	for i := range row.Cells {
		size += len(row.Cells[i].Path) + len(row.Cells[i].Value)
	}
	return size
}

// findViews fills in the set's views, in an order that is the same on every replica.
func (s *tableSet) findViews() error {
	s.views = map[schema.TableID][]*view.View{}
	for _, id := range slices.Sorted(maps.Keys(s.byID)) {
		table := s.byID[id].Table
		if !table.IsView() || s.byID[table.View.Base].Table == nil {
			continue
		}
		// A removal must outlast every late copy of the image that it removed, whatever grace the user chose.
		lasting := *table
		lasting.GCGraceSeconds = max(table.GCGraceSeconds, schema.DefaultGCGraceSeconds)
		s.byID[id] = installedTable{&lasting, s.byID[id].encoded}
		v, err := view.New(&lasting, s.byID[table.View.Base].Table)
		if err != nil {
			return err
		}
		s.views[v.Base.ID] = append(s.views[v.Base.ID], v)
	}
	return nil
}

// viewScratch follows the rows of one command from before its writes to after them.
type viewScratch struct {
	projector view.Projector
	budget    budget
	// rows holds the clustering keys of the partition that is being noted.
	rows  [][]byte
	noted []notedRow
	// ends has, for each mutation, where its part of noted ends.
	ends []int
	// removals backs those in noted, and encoded is for one mutation at a time.
	removals, encoded []byte
	// beside holds the encoded mutations of views whose rows have their base row's token, which need no outbox.
	beside   []byte
	mutation [1]partition.Mutation
	table    [1]*schema.Table
}

// notedRow is a base row that may change, as one view had it.
type notedRow struct {
	view       *view.View
	clustering []byte
	// removal, unless empty, is the encoded mutation that takes it out of the view, under this token.
	removal []byte
	token   token.Token
}

func (s *viewScratch) reset() {
	if cap(s.beside)+cap(s.encoded)+cap(s.removals) > 4*stepBytes {
		*s = viewScratch{} // or each range would keep the memory of its largest write
	}
	clear(s.noted)
	s.budget, s.noted, s.ends, s.removals = budget{}, s.noted[:0], s.ends[:0], s.removals[:0]
	s.beside = s.beside[:0]
}

// gather adds to rows those of a slice that the budget allows, and returns the first that it does not, or nil.
func (s *viewScratch) gather(in *storage.Inspector, slice partition.Slice) (next []byte) {
	in.Walk(slice, func(row *partition.Row) bool {
		if !s.budget.spend(row) {
			next = bytes.Clone(row.Clustering)
			return false
		}
		s.rows = append(s.rows, bytes.Clone(row.Clustering))
		return true
	})
	return next
}

// note records where the views have the gathered rows of the entered partition, which ignores held deletes. A
// view has a row there or nowhere, whether or not such a delete has been carried over to it yet.
//
// It returns the size of the rows that they have.
func (s *viewScratch) note(in *storage.Inspector, views []*view.View, key []byte) (size int) {
	slices.SortFunc(s.rows, bytes.Compare)
	for _, clustering := range slices.CompactFunc(s.rows, bytes.Equal) {
		row := in.Row(clustering)
		for _, v := range views {
			noted := notedRow{view: v, clustering: clustering}
			if s.projector.Locate(v, key, row) {
				start := len(s.removals)
				s.removals = partition.AppendMutation(s.removals, s.projector.Removal(v))
				noted.removal, noted.token = s.removals[start:], s.projector.Token
				size += sizeOf(row)
			}
			s.noted = append(s.noted, noted)
		}
	}
	clear(s.rows)
	s.rows = s.rows[:0]
	return size
}

// checkViews refuses a client's mutation that a view of its table could not take.
func (r *Replica) checkViews(m *partition.Mutation) *result {
	views := r.state.tables.views[m.Table.ID]
	if len(views) > 0 && r.state.outbox.bytes > maxOutboxBytes {
		return busyResult
	}
	for _, v := range views {
		if err := r.scratch.views.projector.Check(v, m); err != nil {
			return r.resultOf(err)
		}
	}
	if r.state.viewWork[uint32(storage.HeldID(m.Table.ID))] == nil || !slices.ContainsFunc(m.Changes, deletesRows) {
		return nil
	}
	heldBytes := 0
	err := r.rows.Inspect(r.state.tables.byID[m.Table.ID].Table, r.state.time, func(in *storage.Inspector) {
		in.Enter(m.Token, m.Key, storage.AsRead)
		heldBytes = in.HeldBytes()
	})
	if err == nil && heldBytes > maxHeldBytes {
		return busyResult
	}
	return r.resultOf(err)
}

func editsRow(change partition.Change) bool {
	return change.Kind == partition.Insert || change.Kind == partition.Update
}

func deletesRows(change partition.Change) bool {
	return change.Kind == partition.DeleteRange || change.Kind == partition.DeletePartition
}

// noteRows comes before the command's writes.
func (r *Replica) noteRows(copyBytes int) error {
	s := &r.scratch.views
	s.reset()
	for i, table := range r.scratch.tables {
		m := &r.scratch.mutations[i]
		if views := concerned(r.state.tables.views[table.ID], m); len(views) > 0 {
			err := r.rows.Inspect(table, r.state.time, func(in *storage.Inspector) {
				s.gatherChanged(in, table, m)
				in.Enter(m.Token, m.Key, storage.BeforeHeld)
				if size := s.note(in, views, m.Key); slices.ContainsFunc(m.Changes, editsRow) {
					copyBytes -= size
				}
			})
			if err != nil {
				return err
			}
		}
		s.ends = append(s.ends, len(s.noted))
	}
	if copyBytes < 0 && (len(r.scratch.mutations) > 1 || len(r.scratch.mutations[0].Changes) > 1) {
		return cqlerr.Invalidf("The write changes more than %d MiB of rows in materialized views: split it into several", maxCopiedBytes>>20)
	}
	return nil
}

// concerned returns the views that a mutation may change.
func concerned(views []*view.View, m *partition.Mutation) []*view.View {
	ignores := func(v *view.View) bool { return v.Ignores(m) }
	if !slices.ContainsFunc(views, ignores) {
		return views
	}
	return slices.DeleteFunc(slices.Clone(views), ignores)
}

// gatherChanged gathers the rows that a mutation may change, and has storage hold a delete that covers too many.
func (s *viewScratch) gatherChanged(in *storage.Inspector, table *schema.Table, m *partition.Mutation) {
	for i := range m.Changes {
		change := &m.Changes[i]
		switch {
		case change.Kind == partition.UpdateStatic:
		case !deletesRows(*change) || len(table.Clustering) == 0:
			s.rows = append(s.rows, change.Clustering)
		default:
			in.Enter(m.Token, m.Key, storage.AsRead)
			change.HeldFrom = s.gather(in, partition.Slice{Start: change.Clustering, End: change.End})
			if change.HeldFrom == nil && in.HeldBytes() > 0 {
				change.HeldFrom = pastAllRows // or merges would remove rows that an earlier delete still needs
			}
		}
	}
}

// updateViews comes after the command's writes.
func (r *Replica) updateViews() error {
	s, start := &r.scratch.views, 0
	for i, end := range s.ends {
		table, m := r.scratch.tables[i], &r.scratch.mutations[i]
		if slices.ContainsFunc(m.Changes, func(c partition.Change) bool { return c.HeldFrom != nil }) {
			r.startSweep(table.ID)
		}
		if start == end {
			continue
		}
		err := r.rows.Inspect(table, r.state.time, func(in *storage.Inspector) {
			in.Enter(m.Token, m.Key, storage.AsRead)
			r.oweChanges(in, m.Key, s.noted[start:end])
		})
		if start = end; err != nil {
			return err
		}
	}
	return r.applyBeside()
}

// oweView passes on an encoded mutation of a view, under the token t, for a row of the entered partition.
func (r *Replica) oweView(in *storage.Inspector, v *view.View, t token.Token, encoded []byte) {
	if s := &r.scratch.views; t == in.Token() {
		s.beside = append(s.beside, encoded...)
	} else {
		r.owe(v.Table, t, encoded, r.state.time)
	}
}

func (r *Replica) applyBeside() (err error) {
	s := &r.scratch.views
	for rest := s.beside; len(rest) > 0 && err == nil; {
		rest, err = partition.DecodeMutation(rest, &s.mutation[0])
		mustDecode(err)
		s.table[0] = r.state.tables.byID[s.mutation[0].Table.ID].Table
		_, err = r.rows.Apply(s.table[:], s.mutation[:], r.state.time)
	}
	return err
}

// oweChanges owes the views what has become of the noted rows of the entered partition.
func (r *Replica) oweChanges(in *storage.Inspector, key []byte, noted []notedRow) {
	s := &r.scratch.views
	var row *partition.Row
	for i, was := range noted {
		if i == 0 || !bytes.Equal(was.clustering, noted[i-1].clustering) {
			row = in.Row(was.clustering)
		}
		inView := s.projector.Locate(was.view, key, row)
		if inView && len(was.removal) > 0 && was.token == s.projector.Token {
			if s.encoded = partition.AppendMutation(s.encoded[:0], s.projector.Removal(was.view)); bytes.Equal(s.encoded, was.removal) {
				was.removal = nil // it has not moved
			}
		}
		if len(was.removal) > 0 {
			r.oweView(in, was.view, was.token, was.removal)
		}
		if inView {
			r.oweImage(in, was.view, row)
		}
	}
}

// oweImage owes a view the copy of a row that the projector has just located.
func (r *Replica) oweImage(in *storage.Inspector, v *view.View, row *partition.Row) {
	s := &r.scratch.views
	for part := range s.projector.Image(v, row, r.state.time) {
		s.encoded = partition.AppendMutation(s.encoded[:0], part)
		r.oweView(in, v, part.Token, s.encoded)
	}
}

// startSweep is for a table that holds a delete.
func (r *Replica) startSweep(table schema.TableID) {
	r.state.viewWork[uint32(storage.HeldID(table))] = new(peerpb.ViewWork)
	r.config.Wake()
}
