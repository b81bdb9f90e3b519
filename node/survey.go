package node

import (
	"context"
	"sync"
	"time"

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
		replica := &peerpb.ReplicaLoad{Term: status.Term, Leads: status.Leader == n.self, FileBytes: n.fileBytes(id), LagEntries: map[string]uint64{}}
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
