package transfer

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	pb "flotilla/api/flotillav1"
	"flotilla/cql/bulk"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/frontend/access"
	"flotilla/frontend/grpcerr"
)

const (
	// Enough to keep the logs busy, and few enough that clients' writes find room between the blocks.
	blocksAtOnce = 8
	// A block waits this long for a range that is full or has no leader.
	loadPatience = time.Minute
	loadPause    = 50 * time.Millisecond
)

// loader is the memory for one block.
type loader struct {
	unpacker bulk.Unpacker
	checker  bulk.Checker
}

var loaders = sync.Pool{New: func() any { return new(loader) }}

func (s *service) Load(stream pb.BackupService_LoadServer) error {
	first, err := stream.Recv()
	if err != nil {
		return grpcerr.From(cqlerr.Invalidf("the stream names no table: %v", err))
	}
	id, input := schema.TableID(first.TableId), &streamReader{stream, first.Data}
	if _, err := s.loadable(stream.Context(), id); err != nil {
		return grpcerr.From(err)
	}
	loads, ctx := errgroup.WithContext(stream.Context())
	for ctx.Err() == nil {
		var block []byte
		if block, err = bulk.ReadBlock(input, nil); err != nil {
			break
		}
		s.loading <- struct{}{}
		loads.Go(func() error {
			defer func() { <-s.loading }()
			return s.loadBlock(ctx, id, block)
		})
	}
	if failure := loads.Wait(); failure != nil {
		return grpcerr.From(failure)
	} else if !errors.Is(err, io.EOF) {
		return grpcerr.From(errors.Join(err, stream.Context().Err()))
	}
	return stream.SendAndClose(new(pb.LoadResponse))
}

func (s *service) loadable(ctx context.Context, id schema.TableID) (*schema.Table, error) {
	catalog, user := s.cluster.Schema(), s.gate.Caller(ctx)
	switch table := catalog.WritableByID(id); {
	case table == nil:
		return nil, errTableGone
	case table.IsView() || schema.IsSystemKeyspace(table.Keyspace):
		return nil, cqlerr.Invalidf("rows cannot be loaded into %s, which the cluster fills by itself", table)
	case catalog.Shelved(id) != nil:
		return table, user.CheckSuperuser("restore")
	default:
		return table, user.Check(access.Write(table))
	}
}

func (s *service) loadBlock(ctx context.Context, id schema.TableID, block []byte) error {
	l := loaders.Get().(*loader)
	defer loaders.Put(l)
	for began := time.Now(); ; time.Sleep(loadPause) {
		table, err := s.loadable(ctx, id)
		if err != nil {
			return err
		}
		mutations, err := l.prepare(table, block)
		if err != nil {
			return err
		}
		done := make(chan error, 1)
		write := &partition.Write{Consistency: partition.Quorum, Kind: partition.UnloggedBatch, Mutations: mutations}
		s.cluster.Write(write, func(_ partition.Outcome, err error) { done <- err })
		if err = <-done; err == nil || !mayPass(err) || ctx.Err() != nil || time.Since(began) > loadPatience {
			return err
		}
	}
}

func (l *loader) prepare(table *schema.Table, block []byte) ([]partition.Mutation, error) {
	mutations, err := l.unpacker.Unpack(block)
	if err != nil {
		return nil, err
	}
	l.checker.Table = table
	for i := range mutations {
		m := &mutations[i]
		if err := l.checker.Check(m); err != nil {
			return nil, err
		}
		m.Table = partition.Ref(table)
		// Counters are set in log order. With no timestamp a command has a deadline, so no late copy undoes an increment.
		if table.IsCounter() && len(m.Changes) > 0 {
			m.Changes[0].Timestamp = partition.NoTimestamp
		}
	}
	return mutations, nil
}

func mayPass(err error) bool {
	switch cqlerr.From(err).Code {
	case cqlerr.Overloaded, cqlerr.Unavailable, cqlerr.WriteTimeout:
		return true
	}
	return errors.Is(err, partition.ErrStaleSchema)
}

// streamReader joins the data of a stream's messages.
type streamReader struct {
	stream pb.BackupService_LoadServer
	unread []byte
}

func (r *streamReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		request, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.unread = request.Data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
