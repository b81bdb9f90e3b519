package node

import (
	"context"
	"os"
	"sync"
	"time"

	"flotilla/api/flotillav1"
	"flotilla/api/peerpb"
	"flotilla/raftgroup"
)

// A node that is paused, but not yet missed, must not hold up the answers of the others.
const surveyTimeout = time.Second

// survey asks every other member at once, and returns the answers that came, with this node's own, by node id.
func survey[T any](ctx context.Context, n *Node, own T, ask func(context.Context, peerpb.NodeServiceClient) (T, error)) map[string]T {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		answers = map[string]T{string(n.self): own}
	)
	for _, member := range n.Layout().Members {
		if member.Id == string(n.self) {
			continue
		}
		if peer := n.peer(raftgroup.NodeID(member.Id)); peer != nil {
			asking.Go(func() {
				if answer, err := ask(ctx, peer); err == nil {
					mu.Lock()
					defer mu.Unlock()
					answers[member.Id] = answer
				}
			})
		}
	}
	asking.Wait()
	return answers
}

func (n *Node) loads(ctx context.Context) map[string]*peerpb.LoadResponse {
	return survey(ctx, n, n.load(), func(ctx context.Context, peer peerpb.NodeServiceClient) (*peerpb.LoadResponse, error) {
		return peer.Load(ctx, &peerpb.LoadRequest{})
	})
}

// load describes this node's replicas.
func (n *Node) load() *peerpb.LoadResponse {
	load := &peerpb.LoadResponse{Replicas: map[uint64]*peerpb.ReplicaLoad{}, SchemaVersion: n.Schema().UUID().String()}
	for id, r := range n.replicas.all() {
		status := r.Group().Status()
		replica := &peerpb.ReplicaLoad{Term: status.Term, Leads: status.Leader == n.self, LagEntries: map[string]uint64{}}
		if info, err := os.Stat(n.rangePath(id)); err == nil {
			replica.FileBytes = info.Size()
		}
		for _, estimate := range r.Estimates() {
			replica.DataBytes += estimate.Bytes
		}
		for _, member := range status.Members {
			if lag, known := lagOf(status, member); known {
				replica.LagEntries[string(member.ID)] = lag
			}
		}
		load.Bytes += replica.FileBytes
		load.Replicas[uint64(id)] = replica
	}
	return load
}

// lagOf returns the committed entries that a member lacks. Only a leader knows, once the member has answered it.
func lagOf(status raftgroup.Status, member raftgroup.Member) (entries uint64, known bool) {
	return status.Commit - min(member.Match, status.Commit), member.Match > 0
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

// ShareActivity sets what this node answers when any member calls Activities. The bytes are the frontend's.
func (n *Node) ShareActivity(report func() []byte) { n.activity.Store(&report) }

// Activities returns what each member that answers has shared, by node id. One that is starting shares nothing.
func (n *Node) Activities(ctx context.Context) map[string][]byte {
	return survey(ctx, n, n.ownActivity(), func(ctx context.Context, peer peerpb.NodeServiceClient) ([]byte, error) {
		response, err := peer.Activity(ctx, &peerpb.ActivityRequest{})
		return response.GetReport(), err
	})
}

func (n *Node) ownActivity() []byte {
	if report := n.activity.Load(); report != nil {
		return (*report)()
	}
	return nil
}
