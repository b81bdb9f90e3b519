package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"

	pb "flotilla/api/flotillav1"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/frontend/engine"
	"flotilla/frontend/grpcerr"
)

type queryService struct {
	pb.UnimplementedQueryServiceServer
	*door
}

func (s queryService) Prepare(ctx context.Context, request *pb.PrepareRequest) (*pb.PrepareResponse, error) {
	// The plan outlives the request, whose strings would keep all of it in memory.
	prepared, err := s.session(ctx).Prepare(strings.Clone(request.Cql), strings.Clone(request.Keyspace))
	if err != nil {
		return nil, grpcerr.From(err)
	}
	return &pb.PrepareResponse{StatementId: prepared.ID, Variables: describe(prepared.Variables), Columns: describe(prepared.Columns)}, nil
}

func (s queryService) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	share := shareOf(request.SizeVT())
	if !s.running.TryAcquire(share) {
		return nil, grpcerr.From(errBusy)
	}
	defer s.running.Release(share)
	page, warnings := runQuery(ctx, s.session(ctx), request, pageRows(request.PageSize))
	if page.err != nil {
		return nil, grpcerr.From(page.err)
	}
	return &pb.ExecuteResponse{Columns: describe(page.Columns), Rows: page.allRows(), NextPageToken: page.PagingState, Warnings: warnings}, nil
}

func (s queryService) StreamRows(request *pb.StreamRowsRequest, stream grpc.ServerStreamingServer[pb.StreamRowsResponse]) error {
	session, share, pageSize := s.session(stream.Context()), shareOf(request.SizeVT()), maxPageRows
	if request.Unpaged {
		pageSize = 0
	}
	next := &pb.ExecuteRequest{
		Cql: request.Cql, StatementId: request.StatementId, Values: request.Values, NamedValues: request.NamedValues,
		Keyspace: request.Keyspace, Consistency: request.Consistency,
	}
	for first := true; first || next.PageToken != nil; first = false {
		if err := s.running.Acquire(stream.Context(), share); err != nil {
			return err
		}
		page, warnings := runQuery(stream.Context(), session, next, pageSize)
		s.running.Release(share)
		if page.err != nil {
			return grpcerr.From(page.err)
		}
		if next.PageToken = page.PagingState; !first {
			warnings = nil // each page repeats them
		}
		for columns, more := describe(page.Columns), true; more; more, warnings = page.Count > 0, nil {
			if err := stream.Send(&pb.StreamRowsResponse{Columns: columns, Rows: page.takeRows(streamedMessageBytes), Warnings: warnings}); err != nil {
				return err
			}
		}
	}
	return nil
}

// runQuery waits for one page.
func runQuery(ctx context.Context, session *engine.Session, request *pb.ExecuteRequest, pageSize int) (page answer, warnings []string) {
	level, err := levelOf(request.Consistency)
	switch {
	case err != nil:
		return answer{err: err}, nil
	case (request.Cql == "") == (len(request.StatementId) == 0):
		return answer{err: cqlerr.Invalidf("Set either cql or statement_id")}, nil
	case len(request.Values) > 0 && len(request.NamedValues) > 0:
		return answer{err: cqlerr.Invalidf("Set values or named_values, not both")}, nil
	}
	ended := make(chan answer, 1)
	call := &engine.Call{
		Context:     ctx,
		Consistency: level, Binder: queryValues{request}, PageSize: pageSize, PagingState: request.PageToken, Keyspace: request.Keyspace,
		Done: func(result *engine.Result, err error) { ended <- keep(result, err) },
	}
	if request.Cql != "" {
		session.Query(call, request.Cql)
	} else {
		session.Execute(call, request.StatementId)
	}
	if page = <-ended; page.err != nil {
		return page, nil
	}
	if page.Kind == engine.KeyspaceSet {
		page.err = cqlerr.Invalidf("USE has no effect, as gRPC calls share no session: set keyspace in each request")
	}
	return page, call.Warnings
}

// queryValues binds a request's values to the markers of its statement.
type queryValues struct{ request *pb.ExecuteRequest }

func (q queryValues) Bind(_ int, signature *engine.Signature) ([][]byte, error) {
	values, named := q.request.Values, q.request.NamedValues
	if len(named) > 0 {
		used := make(map[string]bool, len(named))
		for _, variable := range signature.Variables {
			value, ok := named[variable.Name]
			if !ok {
				return nil, cqlerr.Invalidf("named_values has nothing for the marker %q", variable.Name)
			}
			values, used[variable.Name] = append(values, value), true
		}
		for name := range named {
			if !used[name] {
				return nil, cqlerr.Invalidf("named_values has %q, and the statement has no such marker", name)
			}
		}
	}
	return new(encoder).bind(signature.Variables, values)
}

var levels = [...]partition.Consistency{
	pb.Consistency_CONSISTENCY_UNSPECIFIED:  partition.Quorum,
	pb.Consistency_CONSISTENCY_ONE:          partition.One,
	pb.Consistency_CONSISTENCY_LOCAL_ONE:    partition.LocalOne,
	pb.Consistency_CONSISTENCY_QUORUM:       partition.Quorum,
	pb.Consistency_CONSISTENCY_LOCAL_QUORUM: partition.LocalQuorum,
	pb.Consistency_CONSISTENCY_SERIAL:       partition.Serial,
	pb.Consistency_CONSISTENCY_ALL:          partition.All,
}

func levelOf(level pb.Consistency) (partition.Consistency, error) {
	if level < 0 || int(level) >= len(levels) {
		return 0, cqlerr.Invalidf("%d is not a consistency level", level)
	}
	return levels[level], nil
}
