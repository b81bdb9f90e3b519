package node

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// ClusterName implements cluster.Topology.
func (n *Node) ClusterName() string { return n.Layout().ClusterName }

// Local implements cluster.Topology.
func (n *Node) Local() cluster.Member {
	return n.describe(cmp.Or(ring.Member(n.Layout(), string(n.self)), &peerpb.Member{Id: string(n.self)}))
}

// Members implements cluster.Topology. It lists the nodes that drivers should use, and always this one.
func (n *Node) Members() (members []cluster.Member) {
	for _, member := range n.Layout().Members {
		if ring.Announced(member) || member.Id == string(n.self) {
			members = append(members, n.describe(member))
		}
	}
	return members
}

func (n *Node) describe(member *peerpb.Member) cluster.Member {
	described := cluster.Member{
		ID: uuid.MustParse(member.Id), Datacenter: member.Datacenter, Rack: member.Rack,
		CQL: n.config.CQLAddress, Peer: n.config.PeerAddress, GRPC: n.grpcAddress(raftgroup.NodeID(member.Id)), Up: true,
	}
	for _, t := range member.Tokens {
		described.Tokens = append(described.Tokens, token.Token(t))
	}
	if id := raftgroup.NodeID(member.Id); id != n.self {
		cql, peer := n.directory.Addresses(member.Id)
		described.CQL, _ = netip.ParseAddrPort(cmp.Or(cql, member.CqlAddress)) // the member printed it from one
		var err error
		if described.Peer, err = netip.ParseAddrPort(peer); err != nil { // a name, until the member greets us
			described.Peer = netip.AddrPortFrom(described.CQL.Addr(), n.config.PeerAddress.Port())
		}
		described.Up = n.host.Reachable(id)
	}
	return described
}

// Estimate implements cluster.Topology.
func (n *Node) Estimate(table schema.TableID, span token.Span) (partitions, bytes int64) {
	for _, r := range n.Layout().Ranges {
		if local := n.replicas.get(raftgroup.GroupID(r.Id)); local != nil && ring.Span(r).Contains(span.End) {
			estimate := local.Estimates()[table]
			return estimate.Partitions, estimate.Bytes
		}
	}
	return 0, 0
}

// peer returns a client for another member, or nil if it is out of reach.
func (n *Node) peer(id raftgroup.NodeID) peerpb.NodeServiceClient {
	if conn, err := n.directory.Conn(id); err == nil && n.host.Reachable(id) {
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
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
		}
	}
}

func (n *Node) needsGreeting(m *peerpb.Member) bool {
	return !n.reachable(m.Id) || !n.grpcAddress(raftgroup.NodeID(m.Id)).IsValid()
}
