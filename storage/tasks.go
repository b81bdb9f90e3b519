package storage

import (
	"slices"

	"flotilla/cql/schema"
	"flotilla/storage/row"
)

// The kinds of Task.
const MergeTask, RewriteTask, SplitTask, IndexTask = "merge", "rewrite", "split", "index build"

// Task is background work that is under way in a range.
type Task struct {
	// Only a merge and an index build have a Table.
	Kind                  string
	Table                 schema.TableID
	DoneBytes, TotalBytes int64
}

// Tasks returns the work under way.
func (r *Range) Tasks() (tasks []Task) {
	if merging := r.mergeTask.Load(); merging != nil {
		tasks = append(tasks, *merging)
	}
	if s := r.successor.Load(); s != nil {
		task := Task{Kind: SplitTask, TotalBytes: s.totalBytes}
		if task.DoneBytes = max(task.TotalBytes-s.leftBytes.Load(), 0); !s.isSplit() {
			task.Kind = RewriteTask
		}
		tasks = append(tasks, task)
	}
	return tasks
}

// DueMerges lists the merges that wait their turn, and the index builds that more merges will complete.
func (r *Range) DueMerges() (due []Task) {
	edition, running := r.view.Load().edition, r.mergeTask.Load()
	for table, tree := range edition.Trees {
		if tree.Dropped || running != nil && running.Table == table {
			continue
		}
		if from, to := chooseRuns(tree, row.SecondsOf(edition.Clock), int64(r.store.tuning.SegmentBytes)); from < to {
			task := Task{Kind: MergeTask, Table: table}
			for _, input := range tree.Runs[from:to] {
				task.TotalBytes += input.Stats.Bytes
			}
			due = append(due, task)
		}
	}
	return append(due, r.indexBuilds(edition)...)
}

// showMerge publishes the progress of the merge under way. The caller holds merging.
func (r *Range) showMerge() {
	m := r.merge
	if m == nil {
		r.mergeTask.Store(nil)
		return
	}
	task := &Task{Kind: MergeTask, Table: m.output.Table, DoneBytes: m.inputBytes, TotalBytes: m.inputBytes}
	runs := r.view.Load().edition.Trees[m.output.Table].Runs
	for _, input := range runs {
		if slices.Contains(m.inputs, input.ID) {
			task.DoneBytes -= input.Stats.Bytes
		}
	}
	r.mergeTask.Store(task)
}
