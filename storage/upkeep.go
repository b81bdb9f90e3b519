package storage

import (
	"context"
	"time"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

const (
	upkeepEvery = 3 * time.Second
	// A range that is never idle still flushes its deletes after this many rounds, five minutes.
	maxUnflushedRounds = 100
	// Whoever asked for a split and has said nothing for this long has failed.
	successorLife = 30 * time.Second
	// A file is rewritten when over half of it is free, beyond what any new file may take.
	fileSlackBytes = 2 << 20
)

// upkeep is what a range noted at the last round. It belongs to the goroutine that runs them.
type upkeep struct {
	clock     partition.Micros
	unflushed int           // rounds for which a flush would have been of use
	compact   *file.Edition // the last that was found not to need a rewrite
}

// keepUp does the work that no write sets off, until the store closes.
func (s *Store) keepUp() {
	ticker := time.NewTicker(upkeepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-s.closed:
			return
		}
		for _, r := range s.openRanges() {
			r.keepUp()
		}
	}
}

// keepUp ignores errors: a damaged range reports itself, and the next round tries again.
func (r *Range) keepUp() {
	if r.successor.Load() != nil {
		r.abandon(func(s *successor) bool { return time.Since(s.advanced) > successorLife })
	}
	v, last := r.view.Load(), &r.upkeep
	clock := partition.Micros(v.file.clock.Load())
	idle := clock == last.clock
	if last.clock = clock; !r.flushWouldFree(v, clock) && !r.buffersVectors(v) {
		last.unflushed = 0
	} else if last.unflushed++; idle || last.unflushed > maxUnflushedRounds {
		last.unflushed, _ = 0, r.Flush()
	}
	if r.isSparse() {
		_ = r.Rewrite(context.Background()) // closing the range ends it
	}
}

// flushWouldFree reports whether merges lack something that they need to free space: buffered deletes, TTLs or drops,
// or the present time.
func (r *Range) flushWouldFree(v *view, clock partition.Micros) bool {
	if len(v.active.droppedTables())+len(v.active.droppedColumns()) > 0 {
		return true
	}
	if r.activeBytes.Load() > 0 {
		r.batch.Lock()
		defer r.batch.Unlock()
		for _, buffered := range v.active.Tables() {
			if buffered.Horizon != (row.Horizon{}) {
				return true
			}
		}
	}
	return lapsesBetween(v.edition, v.edition.Clock, clock)
}

// AwaitsClock reports whether stored cells would expire, or deletes end their grace, if the range's clock stood at
// now. Only a command moves it.
func (r *Range) AwaitsClock(now partition.Micros) bool {
	v := r.view.Load()
	return lapsesBetween(v.edition, partition.Micros(v.file.clock.Load()), now)
}

func lapsesBetween(edition *file.Edition, after, through partition.Micros) bool {
	from, to := row.SecondsOf(after), row.SecondsOf(through)
	for _, tree := range edition.Trees {
		for _, r := range tree.Runs {
			if from >= to || max(r.Stats.LastPurge, r.Stats.LastExpiry) <= from {
				continue
			}
			for _, s := range r.Segments {
				for _, time := range [...]row.Seconds{s.Stats.HalfExpiry, s.Stats.LastExpiry, s.Stats.HalfPurge, s.Stats.LastPurge} {
					if from < time && time <= to {
						return true
					}
				}
			}
		}
	}
	return false
}

// isSparse reports whether the file is mostly free space, and merges have nothing more to free.
func (r *Range) isSparse() bool {
	if r.view.Load().edition == r.upkeep.compact {
		return false
	}
	v, err := r.hold()
	if err != nil {
		return false
	}
	defer r.release(v, &err)
	if v.edition.Size() <= 2*usedBytes(v.edition, token.Ring)+fileSlackBytes {
		r.upkeep.compact = v.edition
		return false
	}
	r.merging.Lock()
	defer r.merging.Unlock()
	return r.merge == nil && r.planMerge(r.view.Load()) == nil
}
