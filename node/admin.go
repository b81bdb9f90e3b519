package node

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// Admin returns the node's admin service.
func (n *Node) Admin() flotillav1.AdminServiceServer { return adminService{node: n} }

type adminService struct {
	flotillav1.UnimplementedAdminServiceServer
	node *Node
}

func (s adminService) Status(ctx context.Context, _ *flotillav1.StatusRequest) (*flotillav1.StatusResponse, error) {
	n, layout := s.node, s.node.Layout()
	response := &flotillav1.StatusResponse{
		ClusterName: n.ClusterName(), Ranges: int32(len(layout.Ranges)), LeaderlessRanges: int32(len(layout.Ranges)),
	}
	loads := n.loads(ctx)
	for _, member := range layout.Members {
		described := n.describe(member)
		node := &flotillav1.NodeStatus{
			HostId: member.Id, Address: described.CQL.String(), Datacenter: member.Datacenter, Rack: member.Rack,
			Up: described.Up, Tokens: member.Tokens, State: stateOf(member),
		}
		for _, r := range layout.Ranges {
			if slices.Contains(r.Replicas, member.Id) {
				node.Owns += ring.Share(r)
			}
			if n.Leader(ring.Span(r).End) == raftgroup.NodeID(member.Id) {
				node.Leads++
			}
		}
		response.LeaderlessRanges -= node.Leads
		response.Nodes = append(response.Nodes, node)
		if load := loads[member.Id]; load != nil {
			node.LoadBytes, node.SchemaVersion = &load.Bytes, load.SchemaVersion
		}
	}
	return response, nil
}

func stateOf(member *peerpb.Member) flotillav1.NodeState {
	switch member.State {
	case ring.Normal:
		return flotillav1.NodeState_NODE_STATE_UNSPECIFIED
	case ring.Joining:
		return flotillav1.NodeState_NODE_STATE_JOINING
	default:
		return flotillav1.NodeState_NODE_STATE_LEAVING
	}
}

func (s adminService) Flush(_ context.Context, request *flotillav1.FlushRequest) (*flotillav1.FlushResponse, error) {
	if request.Keyspace != "" && !schema.IsSystemKeyspace(request.Keyspace) {
		if err := checkNames(s.node.Schema(), request.Keyspace, request.Tables...); err != nil {
			return nil, err
		}
	}
	var flushes errgroup.Group
	for _, r := range s.node.replicas.all() {
		flushes.Go(r.Flush)
	}
	if err := flushes.Wait(); err != nil {
		return nil, status.Errorf(codes.Internal, "cannot flush: %v", err)
	}
	return &flotillav1.FlushResponse{Ranges: int32(len(s.node.replicas.all()))}, nil
}
