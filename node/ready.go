package node

import (
	"slices"

	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// Ready reports whether this node has joined, and every replica that votes here has a leader and has caught up with it.
func (n *Node) Ready() bool {
	return n.everyVoter(func(group *raftgroup.Group) bool { return group.Leader() != "" && group.CaughtUp() })
}

// CaughtUp reports whether this node has joined, and every replica that votes here has caught up with a leader since
// it started or was rebuilt. Unlike Ready, it holds through elections, so the loss of another node does not change it.
func (n *Node) CaughtUp() bool { return n.everyVoter((*raftgroup.Group).CaughtUp) }

// everyVoter leaves out the replicas that are moving here, or a healthy node would stop being ready for each.
func (n *Node) everyVoter(ready func(*raftgroup.Group) bool) bool {
	if !ready(n.metaGroup) {
		return false
	}
	layout := n.Layout()
	for _, r := range layout.Ranges {
		if group := n.group(r.Id); slices.Contains(r.Replicas, string(n.self)) && (group == nil || !ready(group)) {
			return false
		}
	}
	return ring.Announced(ring.Member(layout, string(n.self)))
}
