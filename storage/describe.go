package storage

import (
	"slices"

	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/run"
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

// MergeStats describes a merge that is due or under way. DoneBytes is its output so far, and TotalBytes adds the
// input that is left.
type MergeStats struct {
	Table                 schema.TableID
	Running               bool
	DoneBytes, TotalBytes int64
}

// Merges lists the range's merges. It waits for the present step to end.
func (r *Range) Merges() (merges []MergeStats) {
	r.merging.Lock()
	defer r.merging.Unlock()
	edition := r.view.Load().edition
	for m := r.merge; m != nil; m = m.paused {
		runs := edition.Trees[m.output.Table].Runs
		done := storedBytes(runs, func(r *run.Run) bool { return r.ID == m.output })
		left := storedBytes(runs, func(r *run.Run) bool { return slices.Contains(m.inputs, r.ID) })
		merges = append(merges, MergeStats{Table: m.output.Table, Running: true, DoneBytes: done, TotalBytes: done + left})
	}
	for table, tree := range edition.Trees {
		if tree.Dropped || r.merge.concerns(table) {
			continue
		}
		if from, to := chooseRuns(tree.Runs, row.SecondsOf(edition.Clock), int64(r.store.tuning.SegmentBytes)); from < to {
			merges = append(merges, MergeStats{Table: table, TotalBytes: storedBytes(tree.Runs[from:to], func(*run.Run) bool { return true })})
		}
	}
	return merges
}

func storedBytes(runs []*run.Run, counts func(*run.Run) bool) (bytes int64) {
	for _, r := range runs {
		if counts(r) {
			bytes += r.Stats.Bytes
		}
	}
	return bytes
}
