package raftgroup

import (
	"fmt"

	"github.com/hashicorp/raft"

	"flotilla/api/raftpb"
	"flotilla/raftgroup/sharedlog"
)

// LogEnd returns the term and index of the last entry, which are zero if the replica holds nothing.
func (g *Group) LogEnd() (term, index uint64) {
	_, index = g.log.Bounds()
	term, _ = g.log.Term(index)
	return term, index
}

// Revive makes this replica the only voter of a group that has lost its majority, from the given term on. Its whole
// log then commits, and whatever only the others had is lost. This breaks Raft's promise, so the caller must see to it
// that no surviving replica has a later LogEnd, and that the lost ones never return.
func (g *Group) Revive(term uint64) error {
	return g.withoutInstance(func() error {
		if len(g.position) == 0 {
			return fmt.Errorf("%w: it holds nothing to revive the group from", ErrDamaged)
		}
		if term <= g.votes.term() {
			return fmt.Errorf("the replica has reached term %d, so it cannot be revived in term %d", g.votes.term(), term)
		}
		// The term is stored first, as a log may not hold entries of a term that the replica has not reached.
		if err := g.votes.update(func(state *raftpb.ReplicaState) { state.Term = term }); err != nil {
			return err
		}
		_, last := g.log.Bounds()
		alone := raft.EncodeConfiguration(originOf([]NodeID{g.host.config.ID}).configuration())
		g.log.Append(sharedlog.Entry{Index: last + 1, Term: term, Type: uint8(raft.LogConfiguration), Data: alone})
		g.log.Sync()
		g.logger.Warn("reviving the group from this replica alone", "index", last)
		return g.votes.update(func(state *raftpb.ReplicaState) { state.Rebuilding = false })
	})
}
