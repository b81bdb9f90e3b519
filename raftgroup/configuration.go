package raftgroup

import "github.com/hashicorp/raft"

// Configuration is a group's committed membership. It is replaced, never changed.
type Configuration struct {
	// Index is that of the entry that set it, or zero for a replica that holds nothing.
	Index             uint64
	Voters, Nonvoters []NodeID
}

// Configuration returns the membership in force at p.
func (p Position) Configuration() *Configuration {
	c := &Configuration{Index: p.configurationIndex()}
	for _, server := range p.configuration().Servers {
		if server.Suffrage == raft.Voter {
			c.Voters = append(c.Voters, NodeID(server.ID))
		} else {
			c.Nonvoters = append(c.Nonvoters, NodeID(server.ID))
		}
	}
	return c
}

// Configuration returns the membership as of the last entry applied here.
func (g *Group) Configuration() *Configuration { return g.configured.Load() }

// LeadingTerm returns the term in which this replica leads, once it has applied all that earlier leaders committed.
// Otherwise it returns zero.
func (g *Group) LeadingTerm() uint64 {
	if r := g.reign.Load(); r != nil && r.ready.Load() {
		return r.term
	}
	return 0
}

// KeepsUp tells a leader whether a replica is in reach and close behind.
func (g *Group) KeepsUp(node NodeID) bool {
	r := g.reign.Load()
	return r != nil && (node == g.host.config.ID || r.follower(node).keepsUp(r.raft.CommitIndex()))
}
