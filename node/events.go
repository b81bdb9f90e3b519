package node

import (
	"sync"

	"flotilla/api/peerpb"
	"flotilla/frontend/cluster"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// memberWatchers tells the frontend, and so drivers, what becomes of the other members.
type memberWatchers struct {
	mu       sync.Mutex
	watchers []func(cluster.MemberEvent)
	// announced has the members as drivers were last told of them. It is replaced, never changed.
	announced map[string]cluster.Member
	// layout is the one that followMembers last saw.
	layout *peerpb.Layout
}

// WatchMembers implements cluster.Topology.
func (n *Node) WatchMembers(changed func(cluster.MemberEvent)) {
	n.members.mu.Lock()
	defer n.members.mu.Unlock()
	n.members.watchers = append(n.members.watchers, changed)
}

// followMembers connects to new members and forgets those that have gone. Drivers know a node by its address, so one
// that has a new address leaves and joins.
func (n *Node) followMembers(layout *peerpb.Layout) {
	n.directory.SetLayout(layout)
	announced := map[string]cluster.Member{}
	for _, member := range layout.Members {
		if described := n.describe(member); ring.Announced(member) {
			announced[member.Id] = described
		}
	}
	w := &n.members
	w.mu.Lock()
	earlier, earlierLayout := w.announced, w.layout
	w.announced, w.layout = announced, layout
	w.mu.Unlock()

	for _, member := range earlierLayout.GetMembers() {
		if ring.Member(layout, member.Id) == nil {
			n.host.Forget(raftgroup.NodeID(member.Id))
		}
	}
	for id, member := range earlier {
		if announced[id].CQL != member.CQL {
			w.tell(cluster.Left, member)
		}
	}
	for id, member := range announced {
		if earlier[id].CQL != member.CQL {
			w.tell(cluster.Joined, member)
		}
	}
}

func (n *Node) reachabilityChanged(peer raftgroup.NodeID, reachable bool) {
	n.relayout.Notify() // it may be back on another address
	n.members.mu.Lock()
	member, known := n.members.announced[string(peer)]
	n.members.mu.Unlock()
	switch member.Up = reachable; {
	case known && reachable:
		n.members.tell(cluster.Up, member)
	case known:
		n.members.tell(cluster.Down, member)
	}
}

func (w *memberWatchers) tell(kind cluster.MemberEventKind, member cluster.Member) {
	w.mu.Lock()
	watchers := w.watchers
	w.mu.Unlock()
	for _, changed := range watchers {
		changed(cluster.MemberEvent{Kind: kind, Member: member})
	}
}
