package replica

import (
	"runtime"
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
		for ; t != nil; t = q.next() {
			t.runRead()
		}
	}()
}

// next returns a runner's next read, or ends it.
func (q *readQueue) next() (t *task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.runners--
		return nil
	}
	t, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	return t
}
