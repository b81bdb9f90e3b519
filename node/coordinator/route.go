package coordinator

import (
	"slices"
	"sync/atomic"

	"flotilla/api/token"
	"flotilla/raftgroup"
)

// route is the way to one group.
type route struct {
	table    *table
	group    raftgroup.GroupID
	span     token.Span
	replicas []raftgroup.NodeID // the voters
	// candidates adds the learners, as one of them may have been promoted and elected since the layout was published.
	candidates []raftgroup.NodeID
	local      Replica // nil if this node has none that serves
	// guess is the position in candidates of the likely leader, for a node with no replica to ask.
	guess atomic.Int32
}

func (r *route) majority() int { return len(r.replicas)/2 + 1 }

// redirect follows the hint of a replica that could not serve a call, or else moves on to the next one.
func (r *route) redirect(from, hint raftgroup.NodeID) {
	next := slices.Index(r.candidates, hint)
	if next < 0 {
		next = (slices.Index(r.candidates, from) + 1) % len(r.candidates)
	}
	r.guess.Store(int32(next))
}

func (c *Coordinator) reachable(node raftgroup.NodeID) bool {
	return node == c.config.Self || node != "" && c.config.Network.Reachable(node)
}

func (c *Coordinator) alive(r *route) (count int) {
	for _, node := range r.replicas {
		if c.reachable(node) {
			count++
		}
	}
	return count
}

// leader returns the reachable node that most likely leads the group, or "".
func (c *Coordinator) leader(r *route) raftgroup.NodeID {
	if r.local == nil {
		return c.guess(r)
	}
	if leader := r.local.Leader(); c.reachable(leader) {
		return leader
	}
	return ""
}

// guess returns a reachable replica, the likely leader first, or "".
func (c *Coordinator) guess(r *route) raftgroup.NodeID {
	first := int(r.guess.Load())
	for i := range r.candidates {
		if node := r.candidates[(first+i)%len(r.candidates)]; c.reachable(node) {
			return node
		}
	}
	return ""
}
