package client

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	pb "flotilla/api/flotillav1"
	"flotilla/api/gather"
)

const (
	// A node answers even a hopeless request within 2 s, so one that is silent for longer is paused or cut off.
	silenceLimit = 3500 * time.Millisecond
	watchEvery   = silenceLimit / 7

	// A node ends a stream at a larger message. The margin is for the operation's id and length.
	maxOperationBytes = 16<<20 - 32
	// A message takes no more operations once it has this size.
	fullMessageBytes = 256 << 10
	// The number of StreamRequest.operations.
	operationsField = 1
)

var errSilent = status.Errorf(codes.Unavailable, "the node has answered nothing for %v", silenceLimit)

// pipe is one call of Stream, which carries all of a client's operations to one node until it breaks.
type pipe struct {
	wake gather.Signal

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan *pb.Result
	// queue holds StreamRequests. Callers encode into it, so that one who leaves early may reuse its request.
	queue []encoded
	// sent and answered say whether any operation has been. silent counts the ticks of watch since an answer.
	sent, answered bool
	silent         int
	broken         error
}

// encoded is a message that the codec sends as it is.
type encoded []byte

func (e encoded) SizeVT() int { return len(e) }

func (e encoded) MarshalToSizedBufferVT(dst []byte) (int, error) { return copy(dst, e), nil }

var answers = sync.Pool{New: func() any { return make(chan *pb.Result, 1) }}

func newPipe() *pipe {
	return &pipe{wake: gather.NewSignal(), waiting: map[uint64]chan *pb.Result{}}
}

func failure(err error, unknown bool) *pb.Result {
	cause := status.Convert(err)
	return &pb.Result{Response: &pb.Result_Error{
		Error: &pb.Error{Code: uint32(cause.Code()), Message: cause.Message(), OutcomeUnknown: unknown},
	}}
}

func (p *pipe) exchange(ctx context.Context, operation *pb.Operation) *pb.Result {
	answer := answers.Get().(chan *pb.Result)
	if err := p.add(operation, answer); err != nil {
		return failure(err, false)
	}
	select {
	case result := <-answer:
		answers.Put(answer)
		return result
	case <-ctx.Done():
		return failure(status.FromContextError(ctx.Err()).Err(), true)
	}
}

func (p *pipe) add(operation *pb.Operation, answer chan *pb.Result) error {
	operation.Id = 0
	size := operation.SizeVT()
	if size > maxOperationBytes {
		return status.Errorf(codes.InvalidArgument, "the request has %d bytes, more than the limit of 16 MiB", size)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.broken != nil {
		return p.broken
	}
	p.lastID++
	operation.Id, size = p.lastID, size+1+protowire.SizeVarint(p.lastID)
	if len(p.queue) == 0 || len(p.queue[len(p.queue)-1])+size > fullMessageBytes {
		p.queue = slices.Grow(p.queue, 1)[:len(p.queue)+1] // with the memory of an earlier message, if there is one
	}
	last := &p.queue[len(p.queue)-1]
	message := protowire.AppendVarint(protowire.AppendTag(*last, operationsField, protowire.BytesType), uint64(size))
	message = slices.Grow(message, size)[:len(message)+size]
	if _, err := operation.MarshalToSizedBufferVT(message[len(message)-size:]); err != nil {
		return status.Errorf(codes.InvalidArgument, "the request cannot be encoded: %v", err)
	}
	*last, p.waiting[operation.Id] = message, answer
	p.wake.Notify()
	return nil
}

// run returns why the stream broke.
func (p *pipe) run(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go p.watch(ctx, cancel)
	stream, err := pb.NewPartitionServiceClient(conn).Stream(ctx)
	if err == nil {
		go p.send(ctx, stream)
		err = p.receive(stream)
	}
	if errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	if errors.Is(err, io.EOF) {
		return status.Error(codes.Unavailable, "the node ended the stream")
	}
	return err
}

func (p *pipe) send(ctx context.Context, stream grpc.ClientStream) {
	var messages []encoded
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return
		}
		runtime.Gosched() // callers come in bursts: let this one finish
		p.mu.Lock()
		if p.broken != nil {
			p.mu.Unlock()
			return
		}
		messages, p.queue, p.sent = p.queue, messages[:0], true
		p.mu.Unlock()
		for i, message := range messages {
			if stream.SendMsg(message) != nil {
				return // receive gets the cause
			}
			if messages[i] = message[:0]; i > 0 || cap(message) > 2*fullMessageBytes {
				messages[i] = nil
			}
		}
	}
}

func (p *pipe) receive(stream grpc.BidiStreamingClient[pb.StreamRequest, pb.StreamResponse]) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		p.mu.Lock()
		p.answered, p.silent = true, 0
		for _, result := range response.Results {
			if answer, ok := p.waiting[result.Id]; ok {
				delete(p.waiting, result.Id)
				answer <- result
			}
		}
		p.mu.Unlock()
	}
}

// watch stands in for a timer on each operation.
func (p *pipe) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		if len(p.waiting) > 0 {
			p.silent++
		}
		if time.Duration(p.silent)*watchEvery > silenceLimit {
			cancel(errSilent)
		}
		p.mu.Unlock()
	}
}

// fail ends the operations that still wait.
func (p *pipe) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A node that turns a stream away, as for a wrong password, has read none of it.
	turnedAway := !p.answered && !leavesUnknown(status.Code(err))
	result := failure(err, p.sent && !turnedAway)
	for _, answer := range p.waiting {
		answer <- result
	}
	p.broken, p.waiting, p.queue = err, nil, nil
}
