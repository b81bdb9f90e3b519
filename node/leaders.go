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
