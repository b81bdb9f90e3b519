package node

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
)

// Decommission marks this node as leaving, and follows the work. That goes on without the caller, and after a crash.
func (s adminService) Decommission(request *flotillav1.DecommissionRequest, stream grpc.ServerStreamingServer[flotillav1.DecommissionResponse]) error {
	n, ctx, self := s.node, stream.Context(), string(s.node.self)
	if !n.folder.Identity().Decommissioned {
		err := n.retire(ctx, self, ring.Leaving, request.Force, func(progress *flotillav1.Progress) {
			_ = stream.Send(&flotillav1.DecommissionResponse{Progress: progress}) // a broken stream ends ctx
		})
		if err != nil {
			return err
		}
	}
	_ = stream.Send(&flotillav1.DecommissionResponse{Progress: &flotillav1.Progress{Step: "Sending clients elsewhere"}})
	select {
	case <-n.left:
		return stream.Send(&flotillav1.DecommissionResponse{HostId: self})
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// RemoveNode marks a dead node as being removed, and follows the work as Decommission does.
func (s adminService) RemoveNode(request *flotillav1.RemoveNodeRequest, stream grpc.ServerStreamingServer[flotillav1.RemoveNodeResponse]) error {
	n, id := s.node, strings.ToLower(request.HostId)
	member := ring.Member(n.Layout(), id)
	if member == nil {
		return status.Errorf(codes.NotFound, "no member has the host id %q: flotilla status lists them", id)
	}
	if n.reachable(id) && member.State != ring.Removing {
		return refusal("node %s (%s) is up: run flotilla decommission on it instead", id, member.Name)
	}
	err := n.retire(stream.Context(), id, ring.Removing, request.Force, func(progress *flotillav1.Progress) {
		_ = stream.Send(&flotillav1.RemoveNodeResponse{Progress: progress})
	})
	if err != nil {
		return err
	}
	return stream.Send(&flotillav1.RemoveNodeResponse{HostId: id})
}

// retire returns once a member holds nothing and drivers no longer know of it.
func (n *Node) retire(ctx context.Context, id string, state peerpb.MemberState, force bool, report func(*flotillav1.Progress)) error {
	marked, err := n.changeLayout(ctx, func(layout *peerpb.Layout) error {
		if member := ring.Member(layout, id); member != nil {
			return ring.Retire(layout, member, state, force, n.reachable)
		}
		return nil
	})
	if err != nil {
		return refusal("node %s cannot leave: %s", id, status.Convert(layoutError(err)).Message())
	}
	total := len(ring.Holdings(marked, id))
	for pause.For(ctx, progressPoll) {
		layout := n.Layout()
		if member := ring.Member(layout, id); layout.Version >= marked.Version && (member == nil || member.State == ring.Left) {
			return nil
		}
		progress := &flotillav1.Progress{Step: "Moving replicas", Done: int64(max(total-len(ring.Holdings(layout, id)), 0)), Total: int64(total)}
		if down := n.membersDown(layout); len(down) > 1 || len(down) == 1 && down[0].Id != id {
			progress.Step = fmt.Sprintf("Moving replicas, with %d of %d nodes down", len(down), len(layout.Members))
		}
		report(progress)
	}
	return status.FromContextError(ctx.Err()).Err()
}

func (n *Node) membersDown(layout *peerpb.Layout) (down []*peerpb.Member) {
	for _, member := range layout.Members {
		if !n.reachable(member.Id) {
			down = append(down, member)
		}
	}
	return down
}
