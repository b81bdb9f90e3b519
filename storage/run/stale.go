package run

import (
	"math"
	"sync/atomic"

	"flotilla/storage/row"
)

// A posting is stale once its cell is overwritten, deleted or expired, and then stays so: a value that is written
// again has a posting of its own. A merge removes it with the cell. Until then the first read that finds it stale
// notes that in memory, and later reads pass it by.

// ordinals is a set of postings. It is replaced, never changed.
type ordinals []uint64

func (o ordinals) has(ordinal uint32) bool { return o != nil && o[ordinal/64]&(1<<(ordinal%64)) != 0 }

// hasAll reports whether the set has all of [from, to), which is not empty.
func (o ordinals) hasAll(from, to uint32) bool {
	for from < to && o.has(from) {
		if from%64 == 0 && o[from/64] == math.MaxUint64 {
			from += 63
		}
		from++
	}
	return from >= to
}

// Moment orders reads. One must not heed the notes of a read that saw more writes, or a later time.
type Moment struct {
	tick uint64
	Now  row.Seconds
}

var ticks atomic.Uint64

// Begin returns the moment of a read that has yet to pick the writes that it sees. The read then sets Now.
func Begin() Moment { return Moment{tick: ticks.Add(1)} }

// staleHistory has the latest sets of stale postings, newest first. The older ones serve reads that were under way.
type staleHistory [3]struct {
	ordinals ordinals
	noted    Moment
}

func (p *Postings) staleAt(m Moment) ordinals {
	if history := p.stale.Load(); history != nil {
		for _, stale := range history {
			if stale.noted.tick < m.tick && stale.noted.Now <= m.Now {
				return stale.ordinals
			}
		}
	}
	return nil
}

// noteStale may lose to a read that does the same. The next one finds out again.
func (p *Postings) noteStale(found []uint32, now row.Seconds) {
	old, history := p.stale.Load(), new(staleHistory)
	stale := make(ordinals, (p.count+63)/64)
	if old != nil {
		if copy(history[1:], old[:]); old[0].noted.Now <= now+maxClockLead {
			copy(stale, old[0].ordinals)
			now = max(now, old[0].noted.Now)
		}
	}
	for _, ordinal := range found {
		stale[ordinal/64] |= 1 << (ordinal % 64)
	}
	history[0].ordinals, history[0].noted = stale, Moment{ticks.Load(), now}
	p.stale.CompareAndSwap(old, history)
}

// Notes from further ahead were taken under a wrong clock, and are forgotten.
const maxClockLead row.Seconds = 2
