package node

import (
	"context"
	"slices"

	"flotilla/api/flotillav1"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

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

func (s adminService) Ranges(ctx context.Context, _ *flotillav1.RangesRequest) (*flotillav1.RangesResponse, error) {
	loads, response := s.node.loads(ctx), new(flotillav1.RangesResponse)
	addresses := map[string]string{}
	for _, member := range s.node.Members() {
		addresses[member.ID.String()] = member.CQL.String()
	}
	for _, r := range s.node.Layout().Ranges {
		described := &flotillav1.RangeStatus{Id: r.Id, StartToken: r.Start, EndToken: r.End}
		var leader *peerpb.ReplicaLoad
		for _, id := range r.Replicas {
			// A deposed leader may not know it yet.
			if load := loads[id].GetReplicas()[r.Id]; load.GetLeads() && load.Term > leader.GetTerm() {
				leader, described.Leader, described.Term = load, id, load.Term
			}
		}
		for _, id := range r.Replicas {
			replica := &flotillav1.ReplicaStatus{HostId: id, Address: addresses[id]}
			if load := loads[id].GetReplicas()[r.Id]; load != nil {
				replica.Up, replica.FileBytes = true, load.FileBytes
				described.DataBytes = max(described.DataBytes, load.DataBytes)
			}
			if lag, known := leader.GetLagEntries()[id]; known {
				replica.LagEntries = &lag
			}
			described.Replicas = append(described.Replicas, replica)
		}
		response.Ranges = append(response.Ranges, described)
	}
	return response, nil
}

func (s adminService) DescribeCluster(ctx context.Context, _ *flotillav1.DescribeClusterRequest) (*flotillav1.DescribeClusterResponse, error) {
	cluster, err := s.Status(ctx, nil)
	if err != nil {
		return nil, err
	}
	response := &flotillav1.DescribeClusterResponse{ClusterName: cluster.ClusterName, Nodes: cluster.Nodes}
	for _, keyspace := range s.node.Schema().Keyspaces() {
		response.Keyspaces = append(response.Keyspaces, &flotillav1.KeyspaceReplication{Name: keyspace.Name, Replication: keyspace.Replication})
	}
	return response, nil
}
