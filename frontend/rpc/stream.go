package rpc

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	pb "flotilla/api/flotillav1"
	"flotilla/api/gather"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/engine"
	"flotilla/frontend/grpcerr"
)

// The numbers of StreamRequest.operations and Operation.id.
const operationsField, idField = 1, 1

// stream is one call of Stream. One goroutine starts its operations, the engine's callbacks queue them as they
// end, and another goroutine sends all that is queued in one message.
type stream struct {
	*door
	wire    grpc.BidiStreamingServer[pb.StreamRequest, pb.StreamResponse]
	session *engine.Session
	// window holds a share for each operation until its result is sent.
	window *semaphore.Weighted
	wake   gather.Signal

	mu          sync.Mutex
	queue       []*operation
	queuedBytes int
	closed      bool
}

func (p partitionService) Stream(wire grpc.BidiStreamingServer[pb.StreamRequest, pb.StreamResponse]) error {
	ctx := wire.Context()
	s := &stream{door: p.door, wire: wire, session: p.session(ctx), window: semaphore.NewWeighted(streamBytes), wake: gather.NewSignal()}
	defer s.close()
	received := make(chan error, 1)
	go func() {
		err := s.receive(ctx)
		// Whatever ended the requests, those that were started are owed their results.
		_ = s.window.Acquire(ctx, streamBytes) // fails only if nobody is left to take them
		received <- err
	}()
	for spare := []*operation(nil); ; {
		select {
		case err := <-received:
			return err
		case <-s.wake:
		}
		runtime.Gosched() // operations end in bursts: let this one finish
		ended, rowBytes := s.take(spare)
		err := s.send(ended)
		s.unsentBytes.Add(-int64(rowBytes))
		if err != nil {
			return err
		}
		clear(ended)
		spare = ended[:0]
	}
}

// receive decodes one operation at a time, so that the limits are each one's own, and a bad one fails alone.
func (s *stream) receive(ctx context.Context) error {
	for {
		var message undecoded
		if err := s.wire.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for len(message) > 0 {
			number, kind, encoded, rest, err := cutField(message)
			if err != nil {
				return grpcerr.From(err)
			}
			if message = rest; number == operationsField && kind == protowire.BytesType {
				if err := s.start(ctx, encoded); err != nil {
					return err
				}
			}
		}
	}
}

func (s *stream) start(ctx context.Context, encoded []byte) error {
	share := shareOf(len(encoded))
	if err := s.window.Acquire(ctx, min(share, streamBytes)); err != nil {
		return err
	}
	if err := s.running.Acquire(ctx, share); err != nil {
		return err
	}
	var request pb.Operation
	err := decode(encoded, &request)
	o := newOperation()
	o.stream, o.id, o.share = s, request.Id, share
	switch {
	case err != nil:
		o.id = idOf(encoded)
		o.end(nil, err)
	case request.GetRead() != nil:
		o.startRead(s.door, s.session, request.GetRead())
	case request.GetWrite() != nil:
		o.startWrite(s.session, request.GetWrite())
	default:
		o.end(nil, cqlerr.Invalidf("An operation must have a read or a write"))
	}
	return nil
}

// idOf finds the id of an operation that cannot be decoded.
func idOf(operation []byte) (id uint64) {
	for len(operation) > 0 {
		number, kind, content, rest, _ := cutField(operation)
		if operation = rest; number == idField && kind == protowire.VarintType {
			id, _ = protowire.ConsumeVarint(content)
		}
	}
	return id
}

func (s *stream) finish(o *operation, result *engine.Result, err error) {
	s.running.Release(o.share)
	o.answer = keep(result, err)
	size := len(o.answer.Rows)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if size > smallResultBytes && s.queuedBytes > streamedMessageBytes && s.unsentBytes.Load() > maxUnsentBytes {
		o.answer, size = answer{err: errBehind}, 0
	}
	s.unsentBytes.Add(int64(size))
	s.queue, s.queuedBytes = append(s.queue, o), s.queuedBytes+size
	s.wake.Notify()
}

func (s *stream) take(spare []*operation) (ended []*operation, rowBytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended, rowBytes = s.queue, s.queuedBytes
	s.queue, s.queuedBytes = spare, 0
	return ended, rowBytes
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsentBytes.Add(-int64(s.queuedBytes))
	s.closed, s.queue = true, nil
}

func (s *stream) send(ended []*operation) error {
	results := block[pb.Result](len(ended))
	first, size, shares := 0, 0, int64(0)
	for i, o := range ended {
		shares += min(o.share, streamBytes)
		o.report(results[i])
		o.release()
		if size += results[i].SizeVT(); size < streamedMessageBytes && i < len(ended)-1 {
			continue
		}
		if err := s.wire.Send(&pb.StreamResponse{Results: results[first : i+1]}); err != nil {
			return err
		}
		s.window.Release(shares)
		for _, sent := range results[first : i+1] {
			sent.Response = nil
		}
		first, size, shares = i+1, 0, 0
	}
	return nil
}

func (o *operation) report(result *pb.Result) {
	switch result.Id = o.id; {
	case o.answer.err != nil:
		status := grpcerr.Status(o.answer.err)
		result.Response = &pb.Result_Error{Error: &pb.Error{
			Code: uint32(status.Code()), Message: status.Message(), OutcomeUnknown: o.write != nil && grpcerr.LeavesUnknown(status.Code()),
		}}
	case o.write != nil:
		result.Response = &pb.Result_Write{Write: o.writeResponse()}
	default:
		result.Response = &pb.Result_Read{Read: o.readResponse()}
	}
}
