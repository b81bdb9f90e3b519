package node

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/node/link"
	"flotilla/node/replica"
	"flotilla/raftgroup"
	"flotilla/storage"
)

func (s adminService) Flush(_ context.Context, request *flotillav1.FlushRequest) (*flotillav1.FlushResponse, error) {
	if request.Keyspace != "" && !schema.IsSystemKeyspace(request.Keyspace) {
		if err := checkNames(s.node.Schema(), request.Keyspace, request.Tables...); err != nil {
			return nil, err
		}
	}
	if err := s.node.flushAll(); err != nil {
		return nil, status.Errorf(codes.Internal, "cannot flush: %v", err)
	}
	return &flotillav1.FlushResponse{Ranges: int32(len(s.node.replicas.all()))}, nil
}

func (n *Node) flushAll() error {
	var flushes errgroup.Group
	for _, r := range n.replicas.all() {
		flushes.Go(r.Flush)
	}
	return flushes.Wait()
}

func (s adminService) Compact(request *flotillav1.CompactRequest, stream grpc.ServerStreamingServer[flotillav1.CompactResponse]) error {
	n, ctx := s.node, stream.Context()
	tables, err := tablesNamed(n.Schema(), request.Keyspace, request.Tables)
	if err != nil {
		return err
	}
	if !n.compacting.TryLock() {
		return refusal("this node is being compacted already: flotilla compactionstats shows how far that is")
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
			return refusal("cannot compact range %d: %v", id, err)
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
	succeeded := make(chan bool, 1)
	n.Deliver(r.Span().End, link.Propose, replica.Tick(), func(_ []byte, err error) { succeeded <- err == nil })
	if <-succeeded {
		r.Group().ReadIndex(func(err error) { succeeded <- err == nil })
		<-succeeded
	}
}
