package raftgroup

import (
	"slices"
	"sync"
	"sync/atomic"

	"flotilla/api/gather"
)

const (
	// A follower syncs an entry whole, so a larger one would delay every write behind it.
	maxEntryBytes = 512 << 10
	// Sixteen full entries: a longer queue adds only waiting. An empty one admits a command of any size.
	maxQueueBytes = 8 << 20
	// What a waiting proposal costs beyond its command, roughly.
	proposalOverheadBytes = 128
)

type proposal struct {
	command []byte
	done    func(result any, err error)
}

func (p proposal) size() int { return len(p.command) + proposalOverheadBytes }

// Propose replicates a command, which must not change afterwards. It never blocks. done gets the state machine's
// result or an error; every error but ErrUnknown means that the command was not applied.
func (g *Group) Propose(command []byte, done func(result any, err error)) {
	var err error
	switch r := g.reign.Load(); {
	case r == nil:
		err = ErrNotLeader
	case len(command) > MaxCommandBytes:
		err = ErrTooLarge
	case g.host.log.Full():
		err = diskFullAt(g.host.config.ID)
	default:
		err = r.proposals.add(proposal{command, done})
	}
	if err != nil {
		done(nil, err)
	}
}

type proposalQueue struct {
	wake gather.Signal

	mu      sync.Mutex
	waiting []proposal
	bytes   int
	closed  bool
}

func (q *proposalQueue) add(p proposal) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return ErrNotLeader
	case len(q.waiting) == 0:
		q.wake.Notify()
	case q.bytes+p.size() > maxQueueBytes:
		return ErrBusy
	}
	q.waiting = append(q.waiting, p)
	q.bytes += p.size()
	return nil
}

func (q *proposalQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// take moves one entry's worth of proposals to batch.
func (q *proposalQueue) take(batch []proposal) []proposal {
	q.mu.Lock()
	defer q.mu.Unlock()
	bytes := 0
	for _, p := range q.waiting {
		if bytes > 0 && bytes+p.size() > maxEntryBytes {
			q.wake.Notify()
			break
		}
		batch, bytes = append(batch, p), bytes+p.size()
	}
	q.waiting, q.bytes = slices.Delete(q.waiting, 0, len(batch)), q.bytes-bytes
	return batch
}

func (q *proposalQueue) close() {
	q.mu.Lock()
	waiting := q.waiting
	q.waiting, q.closed = nil, true
	q.mu.Unlock()
	for _, p := range waiting {
		p.done(nil, ErrNotLeader)
	}
}

// flight is the one entry that a leader has on its way. With only one, all that arrives meanwhile shares the next,
// and the library sends a follower one append at a time in any case.
type flight struct {
	// unclaimed points at the entry's data, which the library hands back uncopied, until its outcome is decided.
	unclaimed atomic.Pointer[byte]
	results   []any
	applied   chan struct{}
}

// claim tells whether data is the entry in flight. It says so only once.
func (f *flight) claim(data []byte) bool { return f.unclaimed.CompareAndSwap(&data[0], nil) }

// run packs and replicates proposals for as long as the reign lasts.
func (r *reign) run() {
	defer r.proposals.close()
	// The library's own first entry never reaches the state machine, so it cannot tell when reads may start.
	if !r.replicate(nil) {
		return
	}
	r.ready.Store(true)
	r.group.caughtUp.Store(true)

	var batch []proposal
	for r.ctx.Err() == nil {
		select {
		case <-r.proposals.wake:
			gather.While(r.proposals.length)
			batch = r.proposals.take(batch[:0])
			r.replicate(batch)
			clear(batch)
		case t := <-r.transfers:
			if err := r.handOver(t.to); err != nil {
				t.failed <- err
			}
		case <-r.ctx.Done():
		}
	}
}

// replicate commits one entry and completes its proposals. It does not wait on the library's future, which can
// hang at shutdown.
func (r *reign) replicate(batch []proposal) (applied bool) {
	f := &r.flight
	data := packEntry(r.group.host.Now().UnixMicro(), batch)
	f.results = slices.Grow(f.results[:0], len(batch))[:len(batch)]
	f.unclaimed.Store(&data[0])
	r.raft.Apply(data, 0)
	select {
	case <-f.applied:
	case <-r.ctx.Done():
		if f.claim(data) {
			for _, p := range batch {
				p.done(nil, ErrUnknown)
			}
			return false
		}
		<-f.applied // it is being applied right now
	}
	for i, p := range batch {
		p.done(f.results[i], nil)
	}
	clear(f.results)
	return true
}
