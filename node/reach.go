package node

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// conn returns the connection to a member, or nil if it is out of reach.
func (n *Node) conn(id raftgroup.NodeID) grpc.ClientConnInterface {
	if conn, err := n.directory.Conn(id); err == nil && n.host.Reachable(id) {
		return conn
	}
	return nil
}

// peer returns a client for a member, or nil if it is out of reach.
func (n *Node) peer(id raftgroup.NodeID) peerpb.NodeServiceClient {
	if conn := n.conn(id); conn != nil {
		return peerpb.NewNodeServiceClient(conn)
	}
	return nil
}

// findMissingPeers greets every known name while a member is out of reach, as it may have a new address, and while
// the metadata has no leader, as that may be a member of which this node has yet to hear.
func (n *Node) findMissingPeers(ctx context.Context) {
	missing := func(m *peerpb.Member) bool { return m != nil && !n.reachable(m.Id) }
	answered := map[string]bool{}
	for first := true; ctx.Err() == nil; first = false {
		earlier, layout := answered, n.directory.Layout()
		answered = map[string]bool{}
		if first || slices.ContainsFunc(layout.Members, n.needsGreeting) || n.metaGroup.Leader() == "" {
			for _, answer := range n.formation.GreetAll(ctx) {
				if id := answer.GetGreeting().GetNodeId(); missing(ring.Member(layout, id)) {
					answered[id] = true
				}
			}
		}
		// A peer that answers greetings twice and stays missing is on a connection that leads nowhere.
		for id := range answered {
			if earlier[id] {
				n.directory.Redial(id)
				delete(answered, id)
			}
		}
		pause.For(ctx, retryEvery)
	}
}

func (n *Node) needsGreeting(m *peerpb.Member) bool {
	return !n.reachable(m.Id) || !n.grpcAddress(raftgroup.NodeID(m.Id)).IsValid()
}

func (n *Node) reachable(node string) bool { return n.host.Reachable(raftgroup.NodeID(node)) }
