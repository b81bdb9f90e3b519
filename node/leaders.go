package node

import (
	"net/netip"
	"time"

	"flotilla/frontend/cluster"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// Leaders implements cluster.Ring.
func (n *Node) Leaders() []cluster.Leader {
	ranges := n.Layout().Ranges
	leaders := make([]cluster.Leader, len(ranges))
	for i, r := range ranges {
		end := ring.Span(r).End
		leaders[i] = cluster.Leader{End: end, GRPC: n.grpcAddress(n.Leader(end))}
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
