package raftgroup

import (
	"context"
	"sync"
	"sync/atomic"

	"flotilla/api/gather"
	"flotilla/api/raftpb"
)

// A follower within this many entries of the commit index closes the gap in a round trip or two.
const maxLagEntries = 2 * maxAppendEntries

// reign is one term of leadership. All that waits for it ends with its ctx.
type reign struct {
	*instance
	term   uint64
	ctx    context.Context
	cancel context.CancelFunc
	// ready is set once an entry of this term is applied. Only then is the commit index known to be complete.
	ready atomic.Bool

	proposals proposalQueue
	flight    flight
	transfers chan transfer
	// lastTransfer is the tick at which leadership was last offered to a successor. Only ticks use it.
	lastTransfer int64

	followersMu sync.Mutex
	followers   map[NodeID]*follower
}

func newReign(in *instance, term uint64) *reign {
	r := &reign{instance: in, term: term, transfers: make(chan transfer, 1), followers: map[NodeID]*follower{}}
	r.ctx, r.cancel = context.WithCancel(in.ctx)
	r.proposals.wake = gather.NewSignal()
	r.flight.applied = make(chan struct{}, 1)
	return r
}

func (g *Group) reignOf(term uint64) *reign {
	if r := g.reign.Load(); r != nil && r.term == term {
		return r
	}
	return nil
}

// commitIndex returns an index of this term, or zero if there is none yet.
func (r *reign) commitIndex() uint64 {
	if !r.ready.Load() {
		return 0
	}
	if commit := r.raft.CommitIndex(); r.ctx.Err() == nil {
		return commit
	}
	return 0
}

func (r *reign) tick(out beats) {
	g, m := r.group, r.group.members.Load()
	if !m.hasQuorum(func(p *peer) bool { return !g.host.silentSince(r.follower(p.id).heard.Load()) }) {
		g.logger.Warn("stepping down: a majority is silent", "term", r.term)
		g.forgetLeader(r.term)
		return
	}
	claim := &raftpb.Claim{Group: uint64(g.id), Term: r.term, Commit: r.commitIndex()}
	for _, p := range m.peers {
		beat := out.to(p)
		beat.Claims = append(beat.Claims, claim)
	}
	r.offerToSuccessor(m)
}

// follower is a leader's knowledge of another replica.
type follower struct {
	peer  *peer
	heard atomic.Int64 // tick
	match atomic.Uint64
	// pin, unless zero, keeps later entries from being reclaimed, from the start of a snapshot until it has caught up.
	pin atomic.Uint64
	// From its last Ack.
	ackTick  atomic.Int64
	ackLast  atomic.Uint64
	caughtUp atomic.Bool
}

func (r *reign) follower(id NodeID) *follower {
	r.followersMu.Lock()
	defer r.followersMu.Unlock()
	f := r.followers[id]
	if f == nil {
		f = &follower{peer: r.group.host.watch(id)}
		f.heard.Store(f.peer.host.ticks.Load())
		r.followers[id] = f
	}
	return f
}

func (r *reign) hearAck(from *peer, ack *raftpb.Ack) {
	f, now := r.follower(from.id), from.host.ticks.Load()
	f.heard.Store(now)
	f.ackTick.Store(now)
	f.ackLast.Store(ack.LastIndex)
	f.caughtUp.Store(ack.CaughtUp)
	if !ack.CaughtUp && ack.LastIndex < f.match.Load() {
		// It has lost entries that it once took. The library finds that out from the next append, so make one.
		f.match.Store(0)
		r.proposals.wake.Notify()
	}
}

func (f *follower) matched(index, commit uint64) {
	f.heard.Store(f.peer.host.ticks.Load())
	f.match.Store(index)
	if index+maxLagEntries >= commit {
		f.pin.Store(0)
	} else if f.pin.Load() > 0 {
		f.pin.Store(index)
	}
}

func (f *follower) healthy() bool {
	return f.caughtUp.Load() && f.peer.reachable() && f.peer.host.ticks.Load()-f.ackTick.Load() <= 2*idleStride
}

// holds tells whether the follower took this entry and still reports it, so that an empty append need not be sent.
func (f *follower) holds(index uint64) bool {
	return f.healthy() && f.match.Load() >= index && f.ackLast.Load() >= index
}

func (f *follower) keepsUp(commit uint64) bool {
	return f.healthy() && f.match.Load()+maxLagEntries >= commit
}
