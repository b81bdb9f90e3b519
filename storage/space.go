package storage

import (
	"slices"
	"time"
)

// A flush that finds the disk full has sorted and compressed its buffer in vain, so it is not retried sooner.
const spaceRetryDelay = 500 * time.Millisecond

// MemoryBytes returns the budget of the write buffers, which is about what flushing them all may take on disk.
func (s *Store) MemoryBytes() int64 { return s.budget }

// OutOfSpace reports whether some flush is waiting for room on the disk.
func (s *Store) OutOfSpace() bool { return anyStalled(s.openRanges()) }

func anyStalled(ranges []*Range) bool {
	return slices.ContainsFunc(ranges, func(r *Range) bool { return r.stalled.Load() })
}

// rest puts off the background work, which has found the disk full.
func (s *Store) rest() {
	s.free(0) // nothing may go on waiting for a stalled flush
	if s.resting.CompareAndSwap(false, true) {
		time.AfterFunc(spaceRetryDelay, func() {
			s.resting.Store(false)
			wake(s.flushDue)
			wake(s.mergeDue)
			wake(s.vectorsDue)
		})
	}
}
