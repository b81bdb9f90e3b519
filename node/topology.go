package node

import (
	"cmp"
	"net/netip"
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

// Leaders implements cluster.Ring.
func (n *Node) Leaders() []cluster.Leader {
	layout := n.Layout()
	leaders := make([]cluster.Leader, len(layout.Ranges))
	for i, r := range layout.Ranges {
		end := ring.Span(r).End
		leaders[i].End = end
		if leader := n.Leader(end); ring.Announced(ring.Member(layout, string(leader))) { // or its port may be closed
			leaders[i].GRPC = n.grpcAddress(leader)
		}
		if local := n.replicas.get(raftgroup.GroupID(r.Id)); local != nil {
			leaders[i].TimeMicros = local.TimeMicros()
		}
	}
	return leaders
}

// Now implements cluster.Ring.
func (n *Node) Now() time.Time { return n.host.Now() }

// grpcAddress is not valid for a node that has not greeted this one.
func (n *Node) grpcAddress(id raftgroup.NodeID) netip.AddrPort {
	if id == n.self {
		return n.config.GRPCAddress
	}
	address, _ := netip.ParseAddrPort(n.directory.GRPCAddress(string(id)))
	return address
}
