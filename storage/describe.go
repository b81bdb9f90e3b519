package storage

import (
	"flotilla/cql/schema"
	"flotilla/storage/row"
)

// TableStats is what a table holds in one range. A partition counts in each run or buffer that has some of it.
type TableStats struct {
	Runs, LargestRunBytes, StoredBytes, BufferBytes, Partitions int64
}

// TableStats describes one table.
func (r *Range) TableStats(id schema.TableID) (stats TableStats) {
	t := r.view.Load().table(id, allWrites, nil)
	for _, b := range t.buffers {
		if b != nil {
			bytes, partitions := b.Estimate()
			stats.BufferBytes += bytes
			stats.Partitions += partitions
		}
	}
	for _, run := range t.runs {
		stats.Runs++
		stats.LargestRunBytes = max(stats.LargestRunBytes, run.Stats.Bytes)
		stats.StoredBytes += run.Stats.Bytes
		stats.Partitions += run.Stats.Partitions
	}
	return stats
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
