package storage

import "flotilla/cql/schema"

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

// Estimate is roughly what a table holds in one range. What was written in several runs counts in each.
type Estimate struct{ Bytes, Partitions int64 }

// Estimates returns the estimate for each table that has data.
func (r *Range) Estimates() map[schema.TableID]Estimate {
	estimates := map[schema.TableID]Estimate{}
	for _, id := range r.view.Load().tableIDs() {
		if stats := r.TableStats(id); stats.StoredBytes+stats.BufferBytes > 0 {
			estimates[id] = Estimate{stats.StoredBytes + stats.BufferBytes, stats.Partitions}
		}
	}
	return estimates
}

// StoredBytes returns the size of the range's runs, without the file's free space.
func (r *Range) StoredBytes() (bytes int64) {
	for _, tree := range r.view.Load().edition.Trees {
		for _, run := range tree.Runs {
			bytes += run.Stats.Bytes
		}
	}
	return bytes
}
