package replica

import (
	"maps"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/view"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/storage"
)

// What views need beyond the rows that one command may look at is done in steps, which the leader proposes: the
// build of a new view, under its id, and the sweep of a table's held deletes, under storage.HeldID. Both halves
// of a split go on with each, among their own rows.

// Steps pause while the outbox is this full, so that they never take the room that clients need.
const pauseStepsBytes = maxOutboxBytes / 8

// reviseViewWork starts the builds of the views that before lacks, and ends the work for what is dropped.
func (r *Replica) reviseViewWork(before *tableSet) {
	tables := r.state.tables.byID
	for id, table := range tables {
		if table.IsView() && !table.View.Built && before.byID[id].Table == nil {
			r.state.viewWork[uint32(id)] = new(peerpb.ViewWork)
		}
	}
	maps.DeleteFunc(r.state.viewWork, func(id uint32, _ *peerpb.ViewWork) bool {
		table, _ := storage.HoldsFor(schema.TableID(id))
		return tables[table].Table == nil
	})
}

func (r *Replica) applyViewStep(id uint32) *result {
	work := r.state.viewWork[id]
	if work == nil || work.Scanned {
		return nil
	}
	next := &peerpb.ViewWork{OwedAt: work.OwedAt}
	r.scratch.views.reset()
	var err error
	if table, isSweep := storage.HoldsFor(schema.TableID(id)); isSweep {
		next.Scanned, err = r.sweepSome(r.state.tables.byID[table].Table)
	} else {
		next.From, err = r.buildSome(r.state.tables.byID[table].Table, work.From)
		next.Scanned = next.From == nil
	}
	if err == nil {
		err = r.applyBeside()
	}
	if err != nil {
		return r.resultOf(err)
	}
	outcome := r.commitOwed()
	if outcome != nil {
		next.OwedAt = int64(outcome.batch)
	}
	r.state.viewWork[id] = next
	r.endFinishedViewWork()
	return outcome
}

// endFinishedViewWork forgets the work whose last rows have been delivered.
func (r *Replica) endFinishedViewWork() {
	maps.DeleteFunc(r.state.viewWork, func(_ uint32, work *peerpb.ViewWork) bool {
		return work.Scanned && !r.state.outbox.holdsThrough(partition.Micros(work.OwedAt))
	})
}

// buildSome copies base rows from a position on, and returns the next, or nil. Rows that change meanwhile are
// copied by their writes too, and the later copy wins.
func (r *Replica) buildSome(table *schema.Table, from []byte) (next []byte, err error) {
	views, s := r.state.tables.views[table.View.Base], &r.scratch.views
	i := slices.IndexFunc(views, func(v *view.View) bool { return v.Table.ID == table.ID })
	if i < 0 {
		return nil, nil
	}
	err = r.rows.Inspect(views[i].Base, r.state.time, func(in *storage.Inspector) {
		next = in.Scan(from, func(key []byte, row *partition.Row) bool {
			if !s.budget.spend(row) {
				return false
			}
			if s.projector.Locate(views[i], key, row) {
				r.oweImage(in, views[i], row)
			}
			return true
		})
	})
	return next, err
}

// sweepSome carries part of a held delete over to the table's views, and reports whether there was none.
func (r *Replica) sweepSome(table *schema.Table) (none bool, err error) {
	views, s := r.state.tables.views[table.ID], &r.scratch.views
	err = r.rows.Inspect(table, r.state.time, func(in *storage.Inspector) {
		key := in.EnterHeld()
		if none = key == nil; none {
			return
		}
		var next []byte
		for _, slice := range in.HeldSlices() {
			if next == nil && len(views) > 0 {
				next = s.gather(in, slice)
			}
		}
		s.note(in, views, key)
		in.Enter(in.Token(), key, storage.AsRead)
		if r.oweChanges(in, key, s.noted); next != nil {
			in.Advance(next)
		} else {
			in.Release()
		}
	})
	return none, err
}

// stepViews proposes a step, unless one is under way. The next follows when this one's rows are delivered.
func (r *Replica) stepViews() {
	if !r.leads() || !r.stepping.CompareAndSwap(false, true) {
		return
	}
	id, ok := r.nextViewWork()
	if !ok || r.rows.Backlogged() || r.Group().CheckRoom(false) != nil {
		r.stepping.Store(false)
		return
	}
	r.Group().Propose(command.NewViewStep(id), func(value any, err error) {
		switch outcome, _ := value.(*result); {
		case err != nil:
			r.stepping.Store(false) // Tend tries again
		case outcome != nil && outcome.batch != 0:
			r.deliver(outcome.batch, link.Propose, waiter{to: (*stepper)(r)})
		default:
			(*stepper)(r).Reply(0, link.OK, nil)
		}
	})
}

// nextViewWork takes turns, so that a sweep does not wait for a long build.
func (r *Replica) nextViewWork() (id uint32, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.outbox.bytes > pauseStepsBytes {
		return 0, false
	}
	var due []uint32
	for id, work := range r.state.viewWork {
		if !work.Scanned {
			due = append(due, id)
		}
	}
	if len(due) == 0 {
		return 0, false
	}
	slices.Sort(due)
	r.steps++
	return due[r.steps%len(due)], true
}

// stepper is the face that a Replica shows to the round that delivers a step's rows.
type stepper Replica

func (s *stepper) Reply(uint64, link.Status, []byte) {
	r := (*Replica)(s)
	r.stepping.Store(false)
	go func() {
		r.removeDelivered()
		r.stepViews()
	}()
}

// viewWorkLeft answers link.ViewWork. A range that has split since cannot speak for all of the span.
func (r *Replica) viewWorkLeft(question []byte) (link.Status, []byte) {
	asked := link.DecodeNumbers(question)
	version, span := schema.Version(asked[0]), token.Span{Start: token.Token(asked[1]), End: token.Token(asked[2])}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.tables.version < version || r.Span().Intersect(span) != span {
		return link.Redirect, []byte(r.config.Self)
	}
	var ids []uint64
	for id := range r.state.viewWork {
		table, _ := storage.HoldsFor(schema.TableID(id))
		ids = append(ids, uint64(table))
	}
	return link.OK, link.EncodeNumbers(ids...)
}
