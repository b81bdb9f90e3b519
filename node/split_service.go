package node

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/raftgroup"
	"flotilla/storage"
)

// splitService answers other nodes' calls about splits.
type splitService struct {
	peerpb.UnimplementedSplitServiceServer
	node *Node
}

// Split succeeds at once if the split has been made. Unavailable means that asking again may help.
func (s splitService) Split(ctx context.Context, request *peerpb.SplitRequest) (*peerpb.SplitResponse, error) {
	id := raftgroup.GroupID(request.RangeId)
	r := s.node.replicas.get(id)
	if r == nil || r.Leader() != s.node.self {
		return nil, errCannotSplitYet
	}
	own, at := r.Descriptor(), token.Token(request.GetToken())
	if request.Token == nil {
		if own.Epoch > request.Epoch {
			return new(peerpb.SplitResponse), nil
		}
		if at, _ = r.Middle(); at == own.Span.Start {
			return nil, status.Errorf(codes.FailedPrecondition, "range %d holds just one token, and cannot be split", id)
		}
	}
	if at <= own.Span.Start || at >= own.Span.End {
		return new(peerpb.SplitResponse), nil
	}
	return new(peerpb.SplitResponse), s.node.leadSplit(ctx, id, r, at)
}

func (s splitService) Prepare(ctx context.Context, request *peerpb.PrepareRequest) (_ *peerpb.PrepareResponse, err error) {
	r, response := s.node.replicas.get(raftgroup.GroupID(request.RangeId)), new(peerpb.PrepareResponse)
	if r == nil {
		return nil, errCannotSplitYet
	}
	if len(s.node.replicas.all()) >= maxReplicas {
		return nil, status.Errorf(codes.ResourceExhausted, "it has %d replicas, the most that a node can hold: add nodes", maxReplicas)
	}
	if request.Flush {
		err = r.Flush()
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, prepareRound)
		defer cancel()
		response.LeftBytes, err = r.PrepareSplit(ctx, request.Child)
	}
	if errors.Is(err, storage.ErrNoSpace) {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	return response, err
}

// splitClient returns nil for a node that is out of reach.
func (n *Node) splitClient(id raftgroup.NodeID) peerpb.SplitServiceClient {
	if id == n.self {
		return ownSplits{splitService{node: n}}
	}
	if conn := n.conn(id); conn != nil {
		return peerpb.NewSplitServiceClient(conn)
	}
	return nil
}

// ownSplits calls this node's service directly, as its own name may not resolve.
type ownSplits struct{ service splitService }

func (o ownSplits) Split(ctx context.Context, request *peerpb.SplitRequest, _ ...grpc.CallOption) (*peerpb.SplitResponse, error) {
	return o.service.Split(ctx, request)
}

func (o ownSplits) Prepare(ctx context.Context, request *peerpb.PrepareRequest, _ ...grpc.CallOption) (*peerpb.PrepareResponse, error) {
	return o.service.Prepare(ctx, request)
}
