package storage

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// view is where a range's rows are at one moment. It is replaced, never changed.
type view struct {
	active  *generation
	frozen  *generation // being flushed, or nil
	edition *file.Edition
	file    *openFile
	crowded bool // some table has so many runs that merges must catch up
}

// generation is the writes and drops between two flushes.
type generation struct {
	buffer.Buffer
	dropped atomic.Pointer[[]schema.TableID]
	columns atomic.Pointer[columnsByTable] // dropped
	gaps    gapCache
	// readCost is the time.Duration that a flush would have saved reads so far.
	readCost atomic.Int64
	indexes  bufferedIndexes
}

// openFile is what lasts until a snapshot replaces the file.
type openFile struct {
	*file.File
	failure atomic.Pointer[error]
	clock   atomic.Int64 // the range's clock after the last batch
	lastRun atomic.Uint64
}

func newOpenFile(f *file.File, edition *file.Edition) *openFile {
	opened := &openFile{File: f}
	opened.clock.Store(int64(edition.Clock))
	for _, tree := range edition.Trees {
		for _, r := range tree.Runs {
			opened.lastRun.Store(max(opened.lastRun.Load(), r.ID.Number))
		}
	}
	for _, s := range edition.Shed {
		opened.lastRun.Store(max(opened.lastRun.Load(), s.Run.Number))
	}
	return opened
}

func (f *openFile) err() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (f *openFile) newRun(table schema.TableID) run.ID {
	return run.ID{Table: table, Number: f.lastRun.Add(1)}
}

// hold returns the present view, which the caller must release.
func (r *Range) hold() (*view, error) {
	for {
		v := r.view.Load()
		if err := v.file.err(); err != nil {
			return nil, err
		}
		if v.edition.Hold() {
			return v, nil
		}
	}
}

// release lets go of a view, and fails the range if the work done with it met damage.
func (r *Range) release(v *view, err *error) {
	v.edition.Release()
	if *err != nil && errors.Is(*err, ErrDamaged) {
		r.fail(v.file, *err)
	}
}

// show replaces the view with a changed copy.
func (r *Range) show(change func(*view)) {
	r.showing.Lock()
	defer r.showing.Unlock()
	next := *r.view.Load()
	change(&next)
	r.view.Store(&next)
}

// commit makes durable the change that plan derives from the newest contents, and shows it.
func (r *Range) commit(plan func(*file.Contents) *file.Change) error {
	r.committing.Lock()
	defer r.committing.Unlock()
	old := r.view.Load()
	change := plan(&old.edition.Contents)
	edition, err := old.file.Commit(old.edition, change)
	if err != nil {
		return err
	}
	// A stream of large rows would push all else out of the page cache, and merges do not read them.
	for _, added := range change.Added {
		if added.Home() == added.Name() && r.store.tuning.IsLargeRow(added.Segment) {
			edition.Uncache(added.Segment)
		}
	}
	r.show(func(v *view) {
		v.edition, v.crowded = edition, hasRunsOver(edition.Trees, crowdedRuns)
		if change.Checkpoint {
			v.frozen = nil
		}
	})
	old.edition.Release()
	wake(r.store.vectorsDue)
	return nil
}

// allWrites is the sequence at which the writer reads.
const allWrites buffer.Sequence = math.MaxUint32

// sources is where one table's rows are, newest first.
type sources struct {
	buffers [2]*buffer.Table // either may be nil
	through [2]buffer.Sequence
	runs    []*run.Run
	edition *file.Edition
	cache   *run.Cache
	held    *sources // of the table's held deletes, or nil
}

// table returns a table's sources, with the active buffer's writes up to a sequence.
func (v *view) table(id schema.TableID, through buffer.Sequence, cache *run.Cache) sources {
	if v.isDropped(id) {
		return sources{}
	}
	s := sources{through: [2]buffer.Sequence{through, allWrites}, runs: v.edition.Trees[id].Runs, edition: v.edition, cache: cache}
	for i, g := range [2]*generation{v.active, v.frozen} {
		if g != nil {
			s.buffers[i] = g.Tables()[id]
		}
	}
	s.held = v.heldSources(id, through, cache)
	return s
}

// tableIDs returns, in order, the tables that may have rows.
func (v *view) tableIDs() []schema.TableID {
	ids := slices.Collect(maps.Keys(v.edition.Trees))
	for _, g := range [2]*generation{v.active, v.frozen} {
		if g != nil {
			ids = slices.AppendSeq(ids, maps.Keys(g.Tables()))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s *sources) hasIntervals() bool {
	for _, b := range s.buffers {
		if b != nil && b.HasIntervals() {
			return true
		}
	}
	return slices.ContainsFunc(s.runs, func(r *run.Run) bool { return r.Stats.Intervals > 0 })
}

// mayMeetLapsed reports whether a write could lose to a delete or an expired cell whose grace has ended.
// It is for the writer.
func (s *sources) mayMeetLapsed(timestamp partition.Micros, clock row.Seconds) bool {
	for _, b := range s.buffers {
		if b != nil && b.Horizon.Reaches(timestamp, clock) {
			return true
		}
	}
	return slices.ContainsFunc(s.runs, func(r *run.Run) bool { return r.Stats.Horizon.Reaches(timestamp, clock) })
}
