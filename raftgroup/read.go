package raftgroup

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"flotilla/api/gather"
	"flotilla/api/pause"
	"flotilla/api/raftpb"
)

const (
	// A round of reads waits this long for a leader's word, and then as many ticks for the state machine.
	confirmTimeout = 200 * time.Millisecond
	readLagTicks   = 2
	// A leader asks only as many followers as it needs. It asks the rest if they take this long.
	hedgeDelay = 5 * time.Millisecond
	// While leadership changes hands, a round asks again this often.
	readRetryDelay = 2 * time.Millisecond
	// Several times the requests that a node admits, so this bounds memory and not throughput.
	maxWaitingReads = 1 << 16
)

// ReadIndex calls done(nil) once this replica, leader or not, has applied everything committed before the call.
// Otherwise done gets ErrNoLeader, ErrLagging, ErrBusy or ErrClosed. done(nil) runs on a goroutine that serves only
// this group's reads, so it may do the read.
func (g *Group) ReadIndex(done func(error)) {
	if err := g.reads.add(done); err != nil {
		done(err)
	}
}

// reader serves a group's reads in rounds. All that wait when a round starts share its one probe, which therefore
// leaves after each of them arrived. The link packs the probes of all groups into one message.
type reader struct {
	group   *Group
	running sync.WaitGroup
	wake    gather.Signal
	timer   *time.Timer
	reached chan bool

	mu      sync.Mutex
	waiting []func(error)
	closed  bool
}

func (rd *reader) init(g *Group) {
	rd.group, rd.wake, rd.timer, rd.reached = g, gather.NewSignal(), time.NewTimer(never), make(chan bool, 1)
}

func (rd *reader) add(done func(error)) error {
	rd.mu.Lock()
	defer rd.mu.Unlock()
	switch {
	case rd.closed:
		return ErrClosed
	case len(rd.waiting) == 0:
		rd.wake.Notify()
	case len(rd.waiting) >= maxWaitingReads:
		return ErrBusy
	}
	rd.waiting = append(rd.waiting, done)
	return nil
}

func (rd *reader) length() int {
	rd.mu.Lock()
	defer rd.mu.Unlock()
	return len(rd.waiting)
}

func (rd *reader) run() {
	var round []func(error)
	for closed := false; !closed; {
		select {
		case <-rd.wake:
			gather.While(rd.length)
		case <-rd.group.ctx.Done():
		}
		// No round may follow one that was cut short, as that one's waiter would answer on the same channel.
		closed = rd.group.ctx.Err() != nil
		rd.mu.Lock()
		round, rd.waiting, rd.closed = rd.waiting, round[:0], closed
		rd.mu.Unlock()
		err := ErrClosed
		if !closed {
			err = rd.prepare()
		}
		for _, done := range round {
			done(err)
		}
		clear(round)
	}
}

// prepare returns once the state machine holds everything committed before the call.
func (rd *reader) prepare() error {
	g := rd.group
	index, err := rd.findIndex()
	if err != nil || g.Applied() >= index {
		return err
	}
	if _, last := g.log.Bounds(); last+maxLagEntries < index || last < index && g.declinesCommands() {
		return ErrLagging
	}
	g.awaitApplied(index, readLagTicks, func(reached bool) { rd.reached <- reached })
	select {
	case reached := <-rd.reached:
		if !reached {
			return ErrLagging
		}
		return nil
	case <-g.ctx.Done():
		return ErrClosed
	}
}

// findIndex outwaits a change of leader, unless too few voters are in reach to elect one.
func (rd *reader) findIndex() (uint64, error) {
	g := rd.group
	deadline := g.host.clock.elapsed() + g.patience(confirmTimeout)
	for {
		var index uint64
		known := g.leadership.Load()
		if r := g.reign.Load(); r != nil {
			index = rd.confirm(r, deadline)
		} else if known.peer != nil {
			index = rd.askLeader(known, deadline)
		}
		switch {
		case index > 0:
			return index, nil
		case g.host.clock.elapsed() >= deadline || !g.members.Load().quorumReachable():
			return 0, ErrNoLeader
		case !pause.Until(g.ctx, readRetryDelay, known.changed):
			return 0, ErrClosed
		}
	}
}

type confirmation struct {
	from *peer
	ok   bool
}

// confirm returns the commit index if a majority is still in the reign's term, and otherwise zero. The library's
// VerifyLeader will not do: it counts non-voters, and replies that were sent before the read arrived.
func (rd *reader) confirm(r *reign, deadline time.Duration) uint64 {
	g, index, m := rd.group, r.commitIndex(), rd.group.members.Load()
	needed := m.peersNeeded()
	if index == 0 || needed > len(m.voters) {
		return 0
	}
	order := append(make([]*peer, 0, 4), m.voters...)
	slices.SortFunc(order, func(a, b *peer) int {
		return cmp.Or(cmp.Compare(a.passedOver.Load(), b.passedOver.Load()), cmp.Compare(a.id, b.id))
	})
	answers := make(chan confirmation, len(order))
	asked, answered := 0, 0
	askUpTo := func(count int) {
		for ; asked < count; asked++ {
			p := order[asked]
			g.probe(p, g.request(raftpb.Kind_KIND_CONFIRM, r.term), func(reply *raftpb.Reply) { answers <- confirmation{p, reply.Ok} })
		}
	}
	askUpTo(needed)
	rd.timer.Reset(hedgeDelay)
	defer rd.timer.Stop()
	for needed > 0 {
		select {
		case answer := <-answers:
			if answered++; answer.ok {
				if needed--; answered == 1 && answer.from != order[0] {
					order[0].passedOver.Store(int64(g.host.clock.elapsed()))
				}
			} else if askUpTo(len(order)); len(order)-answered < needed {
				return 0
			}
		case <-rd.timer.C:
			left := deadline - g.host.clock.elapsed()
			if left <= 0 {
				return 0
			}
			askUpTo(len(order))
			rd.timer.Reset(left)
		case <-r.ctx.Done():
			return 0
		}
	}
	if g.votes.term() != r.term {
		return 0
	}
	return index
}

// askLeader returns the leader's commit index, or zero.
func (rd *reader) askLeader(known *leadership, deadline time.Duration) uint64 {
	g := rd.group
	if g.votes.term() != known.term {
		return 0 // the leader takes the request itself as this replica's confirmation
	}
	indexes := make(chan uint64, 1)
	g.probe(known.peer, g.request(raftpb.Kind_KIND_READ_INDEX, known.term), func(reply *raftpb.Reply) {
		if !reply.Ok {
			indexes <- 0
			return
		}
		if reply.Index > g.Applied() {
			g.hearLeader(known.peer, known.term, reply.Index)
		}
		indexes <- reply.Index
	})
	rd.timer.Reset(deadline - g.host.clock.elapsed())
	defer rd.timer.Stop()
	select {
	case index := <-indexes:
		return index
	case <-rd.timer.C:
	case <-known.changed:
	}
	return 0
}

// answerReadIndex needs no probe when the asker and the leader make a majority: both were in this term after the
// read arrived, so no later leader can have committed anything before it.
func (g *Group) answerReadIndex(call incoming) {
	r := g.reignOf(call.Term)
	if r == nil {
		call.refuse()
		return
	}
	reply := func(err error) {
		index := r.commitIndex()
		call.reply(r.term, err == nil && index > 0 && g.votes.term() == r.term, index)
	}
	if g.members.Load().hasQuorum(func(p *peer) bool { return p == call.link.peer }) {
		reply(nil)
	} else {
		g.ReadIndex(reply)
	}
}
