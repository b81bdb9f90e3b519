package storage

import (
	"context"
	"slices"
	"time"

	"flotilla/cql/schema"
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

// MergeAll merges a table's runs into one, which drops all that is overwritten, expired or past its grace as of the
// last flush. It takes the place of the merge under way.
func (r *Range) MergeAll(ctx context.Context, table schema.TableID) error {
	var m *merge
	for ctx.Err() == nil {
		r.merging.Lock()
		v := r.view.Load()
		tree := v.edition.Trees[table]
		done := m != nil && m.next == nil || len(tree.Runs) == 0 || tree.Dropped
		if !done && (m == nil || r.merge != m && (r.merge == nil || r.merge.paused != m)) {
			m = newMerge(v, tree.Runs)
			r.merge = m
		}
		err, waits := v.file.err(), r.outrunsPieces(v)
		if !done && err == nil && !waits {
			_, err = r.stepMerge()
		}
		r.merging.Unlock()
		if done || err != nil {
			return err
		}
		if waits {
			time.Sleep(pieceBuildTime / 10)
		}
	}
	return ctx.Err()
}
