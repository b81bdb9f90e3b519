package raftgroup

import (
	"context"
	"fmt"
	"time"

	"flotilla/api/pause"
	"flotilla/api/raftpb"
)

const (
	// Writes wait while the successor takes the last entries, and then while it campaigns.
	successorCatchUpTimeout = 100 * time.Millisecond
	successorPollInterval   = 500 * time.Microsecond
	handOverTimeout         = 500 * time.Millisecond
	// A hand-over that failed is not offered again for about four seconds.
	transferRetryTicks = 32
	// A node that is about to stop cannot wait so long.
	asideRetryTicks = 4
	// Each election syncs the votes of three nodes several times, and writes wait for all that share a disk.
	offersPerTick = 2
)

type transfer struct {
	to     NodeID
	failed chan error
}

// SetPreferred changes GroupConfig.Preferred.
func (g *Group) SetPreferred(node NodeID) { g.preferred.Store(&node) }

// TransferLeadership lets the entry in flight finish, then hands leadership to another voter. Proposals that arrive
// meanwhile wait, and get ErrNotLeader if it succeeds.
func (g *Group) TransferLeadership(ctx context.Context, to NodeID) error {
	r := g.reign.Load()
	if r == nil {
		return ErrNotLeader
	}
	if to == g.host.config.ID {
		return nil
	}
	t := transfer{to, make(chan error, 1)}
	for submit := r.transfers; ; submit = nil {
		select {
		case submit <- t:
		case err := <-t.failed:
			return err
		case <-r.ctx.Done():
			return g.awaitSuccessor(ctx, to)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (g *Group) awaitSuccessor(ctx context.Context, to NodeID) error {
	if known := g.leadership.Load(); known.id == g.host.config.ID {
		pause.Until(ctx, handOverTimeout, known.changed)
	}
	if known := g.leadership.Load(); known.id == "" {
		pause.Until(ctx, handOverTimeout, known.changed)
	}
	if g.Leader() != to {
		return fmt.Errorf("%w, but node %s did not take over", ErrNotLeader, to)
	}
	return nil
}

// successor returns the voter that should lead instead of this replica, and could do so at once, or nil.
func (r *reign) successor(m *members) (chosen *peer) {
	preferred, anyWillDo := *r.group.preferred.Load(), r.group.host.DiskFull() || r.group.host.steppingAside.Load()
	for _, p := range m.voters {
		if (p.id == preferred || anyWillDo && chosen == nil) && p.hasRoom() && r.follower(p.id).keepsUp(r.raft.CommitIndex()) {
			chosen = p
		}
	}
	return chosen
}

func (r *reign) offerToSuccessor(m *members) {
	h := r.group.host
	successor, now, retryTicks := r.successor(m), h.ticks.Load(), int64(transferRetryTicks)
	if h.steppingAside.Load() {
		retryTicks = asideRetryTicks
	}
	if successor == nil || h.offersLeft == 0 || !r.ready.Load() || r.lastTransfer > 0 && now-r.lastTransfer < retryTicks {
		return
	}
	select {
	case r.transfers <- transfer{successor.id, make(chan error, 1)}:
		r.lastTransfer = now
		h.offersLeft--
	default:
	}
}

// handOver runs between entries, so that no proposal is left with an unknown outcome. It returns nil once the reign
// is over. The library's own transfer rejects writes, and can go on doing so for ever if it loses leadership midway.
func (r *reign) handOver(to NodeID) error {
	g := r.group
	if member, _ := g.members.Load().find(to); !member.Voter {
		return fmt.Errorf("node %s is not a voter of group %d", to, g.id)
	}
	// Beyond three voters the successor needs more votes than its own and this one, and one that rebuilds gives none.
	mayVote := func(p *peer) bool { return p.reachable() && r.follower(p.id).caughtUp.Load() }
	if m := g.members.Load(); m.quorum > 2 && !m.hasQuorum(mayVote) {
		return fmt.Errorf("%w: too few voters of group %d could elect node %s", ErrLagging, g.id, to)
	}
	f := r.follower(to)
	_, last := g.log.Bounds()
	for start := time.Now(); f.match.Load() < last; {
		if time.Since(start) > successorCatchUpTimeout || !pause.For(r.ctx, successorPollInterval) {
			return fmt.Errorf("%w: node %s", ErrLagging, to)
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, handOverTimeout)
	defer cancel()
	if f.peer.ask(ctx, g.request(raftpb.Kind_KIND_CAMPAIGN, r.term)).Ok {
		<-ctx.Done()
	}
	if r.ctx.Err() == nil {
		return fmt.Errorf("node %s did not take over group %d", to, g.id)
	}
	return nil
}
