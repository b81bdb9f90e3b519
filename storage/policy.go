package storage

import (
	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

const (
	// Runs are merged when there are this many of about one size. More would save writing and cost reading.
	mergeWidth = 6
	// Beyond maxRuns, runs are merged whatever their sizes. Beyond crowdedRuns, writes wait.
	maxRuns     = 16
	crowdedRuns = 40
	// A split adds several small runs of its own, which must not set a large merge going just before its last step.
	runsWhileCopying = 32
)

// chooseRuns returns the neighbouring runs [from, to) that are worth merging, which may be none.
func chooseRuns(tree file.Tree, clock row.Seconds, smallBytes int64) (from, to int) {
	if len(tree.DroppedColumns) > 0 || isWasteful(tree.Runs, clock) {
		return 0, len(tree.Runs)
	}
	return chooseBySize(tree.Runs, smallBytes)
}

func chooseBySize(runs []*run.Run, smallBytes int64) (from, to int) {
	// A merge pays when its oldest run is a small part of it, so that each rewrite multiplies a row's run.
	for from = range runs {
		var total int64
		for i, r := range runs[from:] {
			size := max(r.Stats.Bytes, smallBytes)
			if total += size; i+1 >= mergeWidth && size*(mergeWidth-1) <= total {
				to = from + i + 1
			}
		}
		if to > 0 {
			return from, to
		}
	}
	if len(runs) > maxRuns {
		return 0, maxRuns / 2
	}
	return 0, 0
}

// isWasteful reports whether merging all runs would remove or shrink a quarter of their entries.
func isWasteful(runs []*run.Run, clock row.Seconds) bool {
	var entries, waste int64
	for i, r := range runs {
		entries += r.Stats.Entries
		if i < len(runs)-1 {
			waste += r.Stats.Deletes
		}
		if r.Stats.Mortal+r.Stats.Expiring == 0 {
			continue
		}
		for _, s := range r.Segments {
			waste += max(lapsed(s.Stats.Mortal, s.Stats.HalfPurge, s.Stats.LastPurge, clock),
				lapsed(s.Stats.Expiring, s.Stats.HalfExpiry, s.Stats.LastExpiry, clock))
		}
	}
	return waste > 0 && 4*waste >= entries
}

// lapsed returns how many of some entries are known to have passed their time.
func lapsed(entries int64, half, last, clock row.Seconds) int64 {
	switch {
	case last <= clock:
		return entries
	case half <= clock:
		return entries / 2
	}
	return 0
}

func hasRunsOver(trees map[schema.TableID]file.Tree, most int) bool {
	for _, tree := range trees {
		if len(tree.Runs) > most && !tree.Dropped {
			return true
		}
	}
	return false
}
