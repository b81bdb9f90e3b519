package raftgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"flotilla/api/pause"
)

const promotionPollInterval = 10 * time.Millisecond

// members is the latest configuration in a replica's log. It is replaced, never changed.
type members struct {
	self      NodeID
	all       []Member
	selfVotes bool
	peers     []*peer // all but this node
	voters    []*peer // those of peers that vote
	quorum    int
}

func (g *Group) setMembers(configuration raft.Configuration) {
	m := &members{self: g.host.config.ID}
	voters := 0
	for _, server := range configuration.Servers {
		member := Member{ID: NodeID(server.ID), Voter: server.Suffrage == raft.Voter}
		m.all = append(m.all, member)
		if member.Voter {
			voters++
		}
		if member.ID == m.self {
			m.selfVotes = member.Voter
			continue
		}
		p := g.host.watch(member.ID)
		if m.peers = append(m.peers, p); member.Voter {
			m.voters = append(m.voters, p)
		}
	}
	m.quorum = voters/2 + 1
	g.members.Store(m)
}

func (m *members) find(id NodeID) (Member, bool) {
	if i := slices.IndexFunc(m.all, func(member Member) bool { return member.ID == id }); i >= 0 {
		return m.all[i], true
	}
	return Member{}, false
}

// peersNeeded is how many other voters make a majority with this replica.
func (m *members) peersNeeded() int {
	if m.selfVotes {
		return m.quorum - 1
	}
	return m.quorum
}

func (m *members) hasQuorum(counts func(*peer) bool) bool {
	needed := m.peersNeeded()
	for _, p := range m.voters {
		if counts(p) {
			needed--
		}
	}
	return needed <= 0
}

func (m *members) quorumReachable() bool { return m.hasQuorum((*peer).reachable) }

// turn is the number of voters that campaign before this one: the preferred, then by id. Those that cannot be
// reached lose their turn, except at the start, when they are probably starting too.
func (m *members) turn(preferred NodeID, starting bool) (ahead int) {
	if preferred == m.self {
		return 0
	}
	for _, p := range m.voters {
		if (p.id == preferred || p.id < m.self) && (starting || p.reachable()) {
			ahead++
		}
	}
	return ahead
}

// AddNonvoter adds a replica that follows the log but does not vote. Only the leader changes membership.
func (g *Group) AddNonvoter(ctx context.Context, node NodeID) error {
	// What a node reported before it was removed would have it promoted while it rebuilds, and cannot vote.
	if _, member := g.members.Load().find(node); !member {
		if r := g.reign.Load(); r != nil {
			r.follower(node).caughtUp.Store(false)
		}
	}
	return g.changeMembers(ctx, func(library *raft.Raft) raft.Future {
		return library.AddNonvoter(raft.ServerID(node), raft.ServerAddress(node), 0, 0)
	})
}

// Promote waits until a non-voter has caught up, then makes it a voter.
func (g *Group) Promote(ctx context.Context, node NodeID) error {
	for {
		r := g.reign.Load()
		if r == nil {
			return ErrNotLeader
		}
		member, ok := g.members.Load().find(node)
		if !ok {
			return fmt.Errorf("node %s is not a member of group %d", node, g.id)
		}
		if member.Voter || r.follower(node).keepsUp(r.raft.CommitIndex()) {
			break
		}
		if !pause.For(ctx, promotionPollInterval) {
			return ctx.Err()
		}
	}
	return g.changeMembers(ctx, func(library *raft.Raft) raft.Future {
		return library.AddVoter(raft.ServerID(node), raft.ServerAddress(node), 0, 0)
	})
}

// Demote makes a voter a non-voter.
func (g *Group) Demote(ctx context.Context, node NodeID) error {
	return g.changeMembers(ctx, func(library *raft.Raft) raft.Future {
		return library.DemoteVoter(raft.ServerID(node), 0, 0)
	})
}

// Remove takes a replica out of the group. The replica may never hear of it.
func (g *Group) Remove(ctx context.Context, node NodeID) error {
	return g.changeMembers(ctx, func(library *raft.Raft) raft.Future {
		return library.RemoveServer(raft.ServerID(node), 0, 0)
	})
}

func (g *Group) changeMembers(ctx context.Context, change func(*raft.Raft) raft.Future) error {
	r := g.reign.Load()
	if r == nil {
		return ErrNotLeader
	}
	result := make(chan error, 1)
	go func() { result <- change(r.raft).Error() }() // a future can hang at shutdown
	select {
	case err := <-result:
		switch {
		case errors.Is(err, raft.ErrNotLeader):
			return ErrNotLeader
		case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown):
			return ErrUnknown
		}
		return err
	case <-r.instance.ctx.Done():
		return ErrUnknown
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnknown, ctx.Err())
	}
}
