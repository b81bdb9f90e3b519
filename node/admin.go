package node

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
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
	n := s.node
	response := &flotillav1.StatusResponse{
		ClusterName: n.ClusterName(), Ranges: int32(len(n.Layout().Ranges)), LeaderlessRanges: int32(len(n.Layout().Ranges)),
	}
	loads := n.loads(ctx)
	for _, member := range n.Layout().Members {
		described := n.describe(member)
		node := &flotillav1.NodeStatus{
			HostId: member.Id, Address: described.CQL.String(), Datacenter: member.Datacenter, Rack: member.Rack,
			Up: described.Up, Tokens: member.Tokens,
		}
		for _, r := range n.Layout().Ranges {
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
			node.LoadBytes = &load.Bytes
		}
	}
	return response, nil
}

func (s adminService) Flush(_ context.Context, request *flotillav1.FlushRequest) (*flotillav1.FlushResponse, error) {
	keyspace := s.node.Schema().Keyspace(request.Keyspace)
	if keyspace == nil && request.Keyspace != "" {
		return nil, status.Errorf(codes.NotFound, "keyspace %q does not exist", request.Keyspace)
	}
	for _, table := range request.Tables {
		if keyspace.Table(table) == nil {
			return nil, status.Errorf(codes.NotFound, "table %q does not exist in keyspace %q", table, request.Keyspace)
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
