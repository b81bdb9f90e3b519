package node

import (
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/node/ring"
	"flotilla/raftgroup"
	"flotilla/storage"
)

func (s adminService) Split(request *flotillav1.SplitRequest, stream grpc.ServerStreamingServer[flotillav1.SplitResponse]) error {
	n, ctx, before := s.node, stream.Context(), s.node.Layout()
	type step struct {
		id   uint64
		work func() error
	}
	var steps []step
	for _, id := range request.Ranges {
		r := ring.Group(before, id)
		if r == nil || id == ring.MetadataID {
			return status.Errorf(codes.NotFound, "there is no range %d: flotilla ranges lists them", id)
		}
		steps = append(steps, step{id, func() error { return n.halve(ctx, r) }})
	}
	for _, t := range request.Tokens {
		if token.Token(t) == token.Min {
			return status.Errorf(codes.InvalidArgument, "no range can end at token %d, which is below all others", t)
		}
		steps = append(steps, step{rangeHolding(before, token.Token(t)).Id, func() error { return n.splitAt(ctx, token.Token(t)) }})
	}
	for _, next := range steps {
		err := reporting(next.work, func() {
			progress := &flotillav1.Progress{Step: fmt.Sprintf("Splitting range %d", next.id), Bytes: true}
			if local := n.replicas.get(raftgroup.GroupID(next.id)); local != nil {
				running, _ := local.Background()
				if i := slices.IndexFunc(running, func(t storage.Task) bool { return t.Kind == storage.SplitTask }); i >= 0 {
					progress.Done, progress.Total = running[i].DoneBytes, running[i].TotalBytes
				}
			}
			_ = stream.Send(&flotillav1.SplitResponse{Progress: progress}) // a broken stream ends ctx
		})
		if err != nil {
			return err
		}
	}
	after := n.Layout()
	response := &flotillav1.SplitResponse{Ranges: int32(len(after.Ranges))}
	for _, r := range after.Ranges {
		if ring.Group(before, r.Id) == nil {
			response.Made = append(response.Made, &flotillav1.NewRange{
				Id: r.Id, Parent: rangeHolding(before, token.Token(r.End)).Id, StartToken: r.Start, EndToken: r.End,
			})
		}
	}
	return stream.Send(response)
}
