package storage

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// checkpoint is what goes into the file with a frozen buffer.
type checkpoint struct {
	state       []byte
	clock       partition.Micros
	bufferBytes int64
}

// Flush, outside a batch, takes a checkpoint and returns when it is durable.
func (r *Range) Flush() error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if r.unwritten != nil {
		if err := r.writeCheckpoint(); err != nil {
			return err
		}
	}

	// A failed range freezes its buffer too, to give the memory back.
	r.batch.Lock()
	r.unwritten = &checkpoint{clock: r.clock, bufferBytes: r.takeActiveBytes()}
	if r.view.Load().file.err() == nil && r.hooks.Checkpoint != nil {
		r.unwritten.state = r.hooks.Checkpoint()
	}
	r.show(func(v *view) { v.active, v.frozen = &generation{}, v.active })
	r.batch.Unlock()
	return r.writeCheckpoint()
}

func (r *Range) writeCheckpoint() error {
	state, began := r.unwritten.state, time.Now()
	r.store.crashPoint(CrashBeforeFlush)
	err := r.writeFrozen(state, r.unwritten.clock)
	if errors.Is(err, ErrNoSpace) {
		r.stalled.Store(true)
		r.store.rest()
		return fmt.Errorf("flush %s: %w", r.path, err)
	}
	defer r.endFlush()
	if err != nil {
		err = fmt.Errorf("flush %s: %w", r.path, err)
		r.fail(r.view.Load().file, err)
		return err
	}
	r.store.flushes.add(began)
	r.store.crashPoint(CrashAfterFlush)
	if r.hooks.Durable != nil {
		r.hooks.Durable(state)
	}
	wake(r.store.mergeDue)
	return nil
}

// endFlush gives back the memory of the frozen buffer, if there is one.
func (r *Range) endFlush() {
	if r.unwritten != nil {
		r.stalled.Store(false)
		r.store.free(r.unwritten.bufferBytes)
		r.unwritten = nil
	}
}

// writeFrozen commits a new run for each table of the frozen buffer, together with the owner's state.
func (r *Range) writeFrozen(state []byte, clock partition.Micros) (err error) {
	v, err := r.hold()
	if err != nil {
		return err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	dropped := v.frozen.droppedTables()
	w := rewriters.Get().(*rewriter)
	defer w.release()
	w.clock, w.whole = row.SecondsOf(clock), false
	w.builder.Reset(r.store.tuning.Sizes, run.ID{}, 0)
	var ids []run.ID
	for table, buffered := range v.frozen.Tables() {
		if slices.Contains(dropped, table) {
			continue
		}
		id := v.file.newRun(table)
		ids = append(ids, id)
		w.builder.Continue(id)
		w.builder.Index(r.describe(table), w.clock)
		w.sources = sources{buffers: [2]*buffer.Table{buffered}, through: [2]buffer.Sequence{allWrites}}
		w.older = sources{runs: v.edition.Trees[table].Runs, edition: v.edition}
		w.each(firstKey, func(key []byte, version row.Version) bool {
			w.add(key, version)
			return true
		})
	}
	built := w.builder.Finish()

	return r.commit(func(contents *file.Contents) *file.Change {
		trees := map[schema.TableID]file.Tree{}
		for _, id := range ids {
			if flushed := run.New(id, segmentsOf(built, id), nil); flushed != nil {
				tree := contents.Trees[id.Table]
				tree.Runs = append([]*run.Run{flushed}, tree.Runs...)
				trees[id.Table] = tree
			}
		}
		for table, columns := range v.frozen.droppedColumns() {
			tree, flushed := trees[table]
			if !flushed {
				tree = contents.Trees[table]
			}
			tree.DroppedColumns = slices.Concat(tree.DroppedColumns, columns)
			trees[table] = tree
		}
		for _, table := range dropped {
			trees[table] = file.Tree{Runs: contents.Trees[table].Runs, Dropped: true}
		}
		return &file.Change{Checkpoint: true, State: state, Clock: clock, Trees: trees, Added: built}
	})
}
