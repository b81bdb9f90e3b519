package node

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/node/link"
	"flotilla/node/replica"
	"flotilla/node/ring"
	"flotilla/raftgroup"
	"flotilla/storage"
)

const reportEvery = 250 * time.Millisecond

// reporting runs work, and calls report now and then until it ends.
func reporting(work func() error, report func()) error {
	done, ticker := make(chan error, 1), time.NewTicker(reportEvery)
	defer ticker.Stop()
	go func() { done <- work() }()
	for {
		report()
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
	}
}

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
		steps = append(steps, step{rangeHolding(before, token.Token(t)).Id, func() error { return n.SplitAt(ctx, token.Token(t)) }})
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

func (s adminService) Compact(request *flotillav1.CompactRequest, stream grpc.ServerStreamingServer[flotillav1.CompactResponse]) error {
	n, ctx := s.node, stream.Context()
	tables, err := tablesNamed(n.Schema(), request.Keyspace, request.Tables)
	if err != nil {
		return err
	}
	if !n.compacting.TryLock() {
		return status.Error(codes.FailedPrecondition, "this node is being compacted already: flotilla compactionstats shows how far that is")
	}
	defer n.compacting.Unlock()
	replicas := maps.Clone(n.replicas.all())
	maps.DeleteFunc(replicas, func(_ raftgroup.GroupID, r *replica.Replica) bool { return !meetsTokens(r.Span(), request) })
	response := new(flotillav1.CompactResponse)
	for i, id := range slices.Sorted(maps.Keys(replicas)) {
		r, before := replicas[id], n.fileBytes(id)
		err := reporting(func() error {
			n.tick(r)
			return r.Compact(ctx, tables)
		}, func() {
			progress := &flotillav1.Progress{Step: "Compacting ranges", Done: int64(i), Total: int64(len(replicas))}
			_ = stream.Send(&flotillav1.CompactResponse{Progress: progress}) // a broken stream ends ctx
		})
		if errors.Is(err, storage.ErrClosed) {
			continue // it has moved to another node
		} else if err != nil {
			return status.Errorf(codes.FailedPrecondition, "cannot compact range %d: %v", id, err)
		}
		response.Ranges++
		response.BytesBefore += before
		response.BytesAfter += n.fileBytes(id)
	}
	return stream.Send(response)
}

// tablesNamed returns nil for every table.
func tablesNamed(catalog *schema.Catalog, keyspace string, names []string) ([]schema.TableID, error) {
	if keyspace == "" && len(names) == 0 {
		return nil, nil
	}
	ids := []schema.TableID{}
	if schema.IsSystemKeyspace(keyspace) {
		return ids, nil
	}
	if err := checkNames(catalog, keyspace, names...); err != nil {
		return nil, err
	}
	for _, table := range catalog.Tables() {
		if table.Keyspace == keyspace && (len(names) == 0 || slices.Contains(names, table.Name)) {
			ids = append(ids, table.ID)
		}
	}
	return ids, nil
}

// meetsTokens reports whether a span has any of a request's tokens, which may wrap round the ring.
func meetsTokens(span token.Span, request *flotillav1.CompactRequest) bool {
	fromStart := request.StartToken == nil || int64(span.End) >= *request.StartToken
	toEnd := request.EndToken == nil || int64(span.Start) < *request.EndToken
	if request.StartToken != nil && request.EndToken != nil && *request.StartToken > *request.EndToken {
		return fromStart || toEnd
	}
	return fromStart && toEnd
}

// tick brings a replica's clock to the present, if its range has a leader. If not, a merge just drops less.
func (n *Node) tick(r *replica.Replica) {
	done := make(chan error, 1)
	n.Deliver(r.Span().End, link.Propose, replica.Tick(), func(_ []byte, err error) { done <- err })
	if <-done == nil {
		r.Group().ReadIndex(func(err error) { done <- err })
		<-done
	}
}

func (n *Node) fileBytes(id raftgroup.GroupID) int64 {
	if info, err := os.Stat(n.rangePath(id)); err == nil {
		return info.Size()
	}
	return 0
}
