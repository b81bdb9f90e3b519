package replica

import (
	"runtime"
	"slices"
	"sync"
)

// readQueue runs the reads that may examine many rows, a few at a time. Thousands would each hold a page, and keep
// heartbeats from the processors. A runner goes on to the next read, as growing a new stack costs as much as a
// search in an index.
type readQueue struct {
	mu      sync.Mutex
	waiting []*task
	runners int
}

// A runner takes up to this many reads of one range in a row, if they are near the front. All but the first then find
// the range's indexes in the processor's cache.
const maxStreak, maxPassedOver = 16, 128

var (
	longReads      readQueue
	maxLongReaders = 2 * runtime.GOMAXPROCS(0)
)

func (q *readQueue) add(t *task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.runners == maxLongReaders {
		q.waiting = append(q.waiting, t)
		return
	}
	q.runners++
	go func() {
		for streak := 0; t != nil; {
			last := t.replica
			t.runRead()
			t, streak = q.next(last, streak)
		}
	}()
}

// next returns a runner's next read, or ends it. streak counts the reads that it has taken out of turn.
func (q *readQueue) next(last *Replica, streak int) (*task, int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.runners--
		return nil, 0
	}
	i := slices.IndexFunc(q.waiting[:min(len(q.waiting), maxPassedOver)], func(t *task) bool { return t.replica == last })
	if streak++; i <= 0 || streak > maxStreak {
		i, streak = 0, 0
	}
	t := q.waiting[i]
	copy(q.waiting[1:], q.waiting[:i])
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	return t, streak
}
