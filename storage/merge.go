package storage

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
	"flotilla/storage/term"
)

// merge turns neighbouring runs of one table into one, in steps. Each step commits some output and cuts the
// same keys from the inputs, so the file needs little spare room, and every step leaves ordinary runs: a
// merge that a crash interrupts is simply forgotten.
type merge struct {
	inputs   []run.ID
	output   run.ID
	segments []*run.Segment // of the output so far
	next     []byte         // the first key not yet merged
	clock    row.Seconds
	whole    bool
	// droppedColumns are gone for good once a whole merge ends.
	droppedColumns []schema.ColumnID
	inputBytes     int64
	// paused goes on when this merge ends. The two have no run in common.
	paused *merge
}

func (m *merge) concerns(table schema.TableID) bool {
	return m != nil && (m.output.Table == table || m.paused.concerns(table))
}

// mergeStep does one transaction of background work, and reports whether there was any.
func (r *Range) mergeStep() bool {
	r.merging.Lock()
	defer r.merging.Unlock()
	// A split or rewrite would have to copy all that a merge writes, so merges wait for it unless runs pile up.
	v := r.view.Load()
	if v.file.err() != nil || r.successor.Load() != nil && !hasRunsOver(v.edition.Trees, runsWhileCopying) ||
		r.outrunsPieces(v) && !hasRunsOver(v.edition.Trees, maxRuns) {
		return false
	}
	worked, _ := r.stepMerge() // the range reports its own failure
	return worked
}

// stepMerge is mergeStep for a caller that holds merging.
func (r *Range) stepMerge() (worked bool, err error) {
	defer r.showMerge()
	f := r.view.Load().file
	worked, err = r.removeDropped()
	if err == nil && !worked {
		worked, err = r.continueMerge()
	}
	if errors.Is(err, ErrNoSpace) {
		r.merge = nil // as after a crash
		r.store.rest()
	} else if err != nil {
		r.fail(f, fmt.Errorf("merge %s: %w", r.path, err))
	}
	return worked, err
}

// removeDropped removes some of the segments that a split has shed, or the first of a dropped table.
func (r *Range) removeDropped() (worked bool, err error) {
	if len(r.view.Load().edition.Shed) > 0 {
		return true, r.freeShed()
	}
	for table, tree := range r.view.Load().edition.Trees {
		if !tree.Dropped {
			continue
		}
		if r.merge.concerns(table) {
			r.merge = nil
		}
		return true, r.commit(func(contents *file.Contents) *file.Change {
			runs := slices.Clone(contents.Trees[table].Runs)
			segments := runs[0].Segments
			count := min(len(segments), r.store.tuning.freedSegments())
			runs[0] = run.New(runs[0].ID, segments[count:], nil)
			return &file.Change{Trees: map[schema.TableID]file.Tree{table: withRuns(tree, runs)}, Removed: segments[:count]}
		})
	}
	return false, nil
}

// withRuns returns a tree with other runs, of which some may be nil.
func withRuns(tree file.Tree, runs []*run.Run) file.Tree {
	tree.Runs = slices.DeleteFunc(runs, func(r *run.Run) bool { return r == nil })
	return tree
}

// planMerge picks, among the tables that need a merge, the one with the most runs. Indexes are built when none does.
func (r *Range) planMerge(v *view) *merge {
	clock := row.SecondsOf(v.edition.Clock)
	var inputs, all []*run.Run
	for table, tree := range v.edition.Trees {
		if len(tree.Runs) > len(all) && !r.wouldLosePostings(table, tree.Runs) {
			if from, to := chooseRuns(tree, clock, int64(r.store.tuning.SegmentBytes)); from < to {
				inputs, all = tree.Runs[from:to], tree.Runs
			}
		}
	}
	if inputs == nil {
		return r.planBuild(v)
	}
	return newMerge(v, inputs)
}

// interrupt returns a merge of the runs that have piled up during m, or else m. A large table's merge takes minutes,
// in which flushes would crowd the range and stop its writes.
func (r *Range) interrupt(v *view, m *merge) *merge {
	for table, tree := range v.edition.Trees {
		runs := tree.Runs
		if table == m.output.Table {
			runs = runs[:slices.IndexFunc(runs, func(r *run.Run) bool { return r.ID == m.output || slices.Contains(m.inputs, r.ID) })]
		}
		if len(runs) > maxRuns {
			from, to := chooseBySize(runs, int64(r.store.tuning.SegmentBytes))
			urgent := newMerge(v, runs[from:to])
			urgent.paused = m
			return urgent
		}
	}
	return m
}

func newMerge(v *view, inputs []*run.Run) *merge {
	table := inputs[0].ID.Table
	m := &merge{
		output: v.file.newRun(table),
		next:   firstKey,
		clock:  row.SecondsOf(v.edition.Clock),
		whole:  len(inputs) == len(v.edition.Trees[table].Runs),

		droppedColumns: v.edition.Trees[table].DroppedColumns,
	}
	for _, input := range inputs {
		m.inputs, m.inputBytes = append(m.inputs, input.ID), m.inputBytes+input.Stats.Bytes
	}
	return m
}

func (r *Range) continueMerge() (worked bool, err error) {
	if r.merge == nil {
		if r.merge = r.planMerge(r.view.Load()); r.merge == nil {
			return false, nil
		}
	} else if r.merge.paused == nil {
		r.merge = r.interrupt(r.view.Load(), r.merge)
	}
	defer r.store.mergeSteps.add(time.Now())
	m := r.merge
	w := rewriters.Get().(*rewriter)
	defer w.release()
	built, err := r.mergeSome(m, w)
	if err != nil {
		return true, err
	}
	m.segments = slices.Concat(m.segments, segmentsOf(built, m.output))
	if m.next == nil {
		r.merge = m.paused
	}
	if err := r.commit(func(contents *file.Contents) *file.Change { return m.change(contents, built) }); err != nil {
		return true, err
	}
	r.store.crashPoint(CrashDuringMerge)
	return true, nil
}

// among returns where a merge's inputs are in their table's runs.
func (m *merge) among(runs []*run.Run) (from, to int) {
	isInput := func(r *run.Run) bool { return slices.Contains(m.inputs, r.ID) }
	from = slices.IndexFunc(runs, isInput)
	for to = from; to < len(runs) && isInput(runs[to]); {
		to++
	}
	return from, to
}

// mergeSome builds one step's output, and moves m.next on, or to nil at the end.
func (r *Range) mergeSome(m *merge, w *rewriter) (built []run.Built, err error) {
	v, err := r.hold()
	if err != nil {
		return nil, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	runs, limits := v.edition.Trees[m.output.Table].Runs, &r.store.tuning
	from, to := m.among(runs)
	w.sources, w.clock, w.whole = sources{runs: runs[from:to], edition: v.edition}, m.clock, m.whole
	if !w.sources.hasIntervals() && len(m.droppedColumns) == 0 {
		if passed := r.passLargeRows(m, runs[from:to]); len(passed) > 0 {
			return passed, nil
		}
	}
	w.droppedColumns = m.droppedColumns
	w.builder.Reset(limits.Sizes, m.output, uint32(len(m.segments)))
	w.builder.Index(r.describe(m.output.Table), m.clock)
	w.older = sources{runs: runs[to:], edition: v.edition}
	// A step's output needs room before its input is freed, so it is kept small beside the table.
	var tableBytes int64
	for _, r := range runs {
		tableBytes += r.Stats.Bytes
	}
	stepBytes := min(max(int(tableBytes/32), 2*limits.SegmentBytes), limits.stepSegments*limits.SegmentBytes)
	entries := 0
	m.next = w.each(m.next, func(key []byte, version row.Version) bool {
		// The segment in hand may be the last, and those before it fall a little short of their size.
		full := w.builder.BuiltBytes() > stepBytes-limits.SegmentBytes*3/2 && !w.builder.Fits(key, version)
		if entries++; entries > 1 && (full || entries > limits.stepEntries) {
			return false
		}
		w.add(key, version)
		return true
	})
	built = w.builder.Finish()
	for _, segment := range built {
		segment.Inherit(runs[from:to], v.edition)
	}
	return built, nil
}

// passLargeRows is a step that reads and writes only descriptors. It may find nothing to do.
func (r *Range) passLargeRows(m *merge, inputs []*run.Run) []run.Built {
	limits := &r.store.tuning
	passing := run.Passing{Sizes: limits.Sizes, Coverage: term.CoverageOf(term.Indexes(r.describe(m.output.Table))), Clock: m.clock}
	passed, next := passing.Pass(inputs, 4*limits.stepSegments)
	for i, s := range passed {
		s.Run, s.Number, m.next = m.output, uint32(len(m.segments)+i), next
	}
	return passed
}

// change puts the output just before the inputs, with which it has no key in common.
func (m *merge) change(contents *file.Contents, built []run.Built) *file.Change {
	tree := contents.Trees[m.output.Table]
	runs := slices.DeleteFunc(slices.Clone(tree.Runs), func(r *run.Run) bool { return r.ID == m.output })
	from, to := m.among(runs)
	change := &file.Change{Added: built}
	for i := from; i < to; i++ {
		gone := runs[i].Segments
		if m.next == nil {
			runs[i] = nil
		} else {
			runs[i], gone = runs[i].From(m.next)
		}
		change.Removed = append(change.Removed, gone...)
	}
	runs = slices.Insert(runs, from, run.New(m.output, m.segments, nil))
	if m.whole && m.next == nil {
		tree.DroppedColumns = slices.DeleteFunc(slices.Clone(tree.DroppedColumns), func(id schema.ColumnID) bool {
			return slices.Contains(m.droppedColumns, id)
		})
	}
	change.Trees = map[schema.TableID]file.Tree{m.output.Table: withRuns(tree, runs)}
	return change
}
