package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/command"
	"flotilla/node/coordinator"
	"flotilla/node/link"
	"flotilla/node/meta"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const (
	// A replica has this long to apply the Hash command. The hashing itself takes as long as its range is large.
	hashCommandTimeout = 10 * time.Second
	// How soon a node that stops answering in the middle of a hash is given up.
	hashWatchInterval = 100 * time.Millisecond
)

var errOutOfReach = errors.New("the node does not answer")

// Verify takes one range at a time, so that it costs each node one core at most.
func (s adminService) Verify(ctx context.Context, _ *flotillav1.VerifyRequest) (*flotillav1.VerifyResponse, error) {
	n, id := s.node, rand.Uint64()
	metadataHash, err := meta.NewHash(id)
	if err != nil {
		return nil, err
	}
	var members []string
	for _, member := range n.Layout().Members {
		members = append(members, member.Id)
	}
	verdicts := []*flotillav1.Verdict{
		n.compare(ctx, &peerpb.HashRequest{Group: uint64(coordinator.MetadataGroup), Id: id}, members,
			func(done func([]byte, error)) { n.ProposeMetadata(metadataHash, done) }),
	}
	for _, r := range n.Layout().Ranges {
		if ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		verdict := n.compare(ctx, &peerpb.HashRequest{Group: r.Id, Id: id}, r.Replicas, func(done func([]byte, error)) {
			n.Deliver(ring.Span(r).End, link.Propose, command.New(command.Hash, &peerpb.Hash{Id: id}), done)
		})
		verdict.Range = r.Id
		verdicts = append(verdicts, verdict)
	}
	return &flotillav1.VerifyResponse{Verdicts: verdicts, Views: n.verifyViews(ctx)}, nil
}

// compare makes a group's replicas wait for a Hash command, proposes it, and collects their answers.
func (n *Node) compare(ctx context.Context, request *peerpb.HashRequest, replicas []string,
	propose func(done func([]byte, error)),
) *flotillav1.Verdict {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	verdict := new(flotillav1.Verdict)
	var waiting, answered sync.WaitGroup
	for _, id := range replicas {
		answer := &flotillav1.ReplicaHash{Address: n.describe(&peerpb.Member{Id: id}).CQL.String()}
		verdict.Replicas = append(verdict.Replicas, answer)
		waiting.Add(1)
		answered.Go(func() {
			hash, err := n.hashAt(ctx, raftgroup.NodeID(id), request, sync.OnceFunc(waiting.Done))
			if answer.Index, answer.Rows, answer.State = hash.GetIndex(), hash.GetRows(), hash.GetState(); err != nil {
				answer.Error = status.Convert(err).Message()
			}
		})
	}
	waiting.Wait()
	propose(func(_ []byte, err error) {
		if err != nil {
			cancel(fmt.Errorf("the log did not take the command to hash: %w", err))
		}
	})
	answered.Wait()
	first := verdict.Replicas[0]
	verdict.Equal = !slices.ContainsFunc(verdict.Replicas, func(r *flotillav1.ReplicaHash) bool {
		return r.Error != "" || r.Index != first.Index || r.Rows != first.Rows || r.State != first.State
	})
	return verdict
}

// hashAt asks one node for its hashes. It calls waiting once the command may be proposed, or the node has failed.
func (n *Node) hashAt(ctx context.Context, id raftgroup.NodeID, request *peerpb.HashRequest, waiting func(),
) (hash *peerpb.HashResponse, err error) {
	defer waiting()
	peer := n.peer(id)
	if peer == nil {
		return nil, errOutOfReach
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for n.host.Reachable(id) && pause.For(ctx, hashWatchInterval) {
		}
		cancel(errOutOfReach)
	}()
	stream, err := peer.Hash(ctx, request)
	if err == nil {
		_, err = stream.Recv()
	}
	if err == nil {
		waiting()
		hash, err = stream.Recv()
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return hash, nil
}

func (s nodeService) Hash(request *peerpb.HashRequest, stream peerpb.NodeService_HashServer) error {
	group, hashes := s.node.metaGroup, s.node.metadata.Hashes()
	if r := s.node.replicas.get(raftgroup.GroupID(request.Group)); r != nil {
		group, hashes = r.Group(), r.Hashes()
	} else if raftgroup.GroupID(request.Group) != coordinator.MetadataGroup {
		return errors.New("the node has no replica of this range")
	}
	if group.Status().Rebuilding {
		return errors.New("the replica is being rebuilt from its peers")
	}
	if s.node.host.DiskFull() {
		return raftgroup.ErrDiskFull // it may be taking no commands
	}
	ctx, cancel := context.WithTimeout(stream.Context(), hashCommandTimeout)
	defer cancel()
	// A failed Send ends the stream, and with it the wait.
	hash, err := hashes.Await(ctx, request.Id, func() { _ = stream.Send(new(peerpb.HashResponse)) })
	if err != nil {
		return err
	}
	return stream.Send(hash)
}
