package raftgroup

import (
	"context"
	"slices"

	"flotilla/api/pause"
)

// A node that is about to stop steps aside.
//  1. It hands each leadership to a voter that keeps up.
//  2. Its acks no longer say that it has caught up, so nobody hands one to it. Nodes that step aside together
//     therefore find no successor, and do not wait for each other.
//  3. It still votes, replicates, and campaigns when there is no leader.

// StepAside returns when no group that this node leads has another voter fit to lead it, or when ctx ends, with the
// number that it still leads. It lasts until the host closes.
func (h *Host) StepAside(ctx context.Context) (leads int) {
	h.steppingAside.Store(true)
	for {
		waiting := false
		leads = 0
		for _, g := range h.allGroups() {
			if r := g.reign.Load(); r != nil {
				leads++
				waiting = waiting || slices.ContainsFunc(g.members.Load().voters, r.maySucceed)
			} else if g.Leader() == "" && g.members.Load().quorumReachable() {
				waiting = true // the successor may need this node's vote
			}
		}
		if !waiting || !pause.For(ctx, tickInterval/8) {
			return leads
		}
	}
}

// maySucceed gives the benefit of the doubt to a voter that has not acknowledged this reign yet.
func (r *reign) maySucceed(p *peer) bool {
	f := r.follower(p.id)
	return p.hasRoom() && (f.healthy() || f.ackTick.Load() == 0)
}
