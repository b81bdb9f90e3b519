package capture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/api/vtcodec"
	"flotilla/cql/bulk"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
	"flotilla/raftgroup"
)

const (
	stepTimeout = 5 * time.Second
	// A node that is paused or cut off breaks no stream. One that is only busy must not cost an hour's backup.
	watchEvery, silenceLimit = time.Second, 10 * time.Second
)

// session is one stream to one replica.
type session struct {
	group  uint64
	span   token.Span
	stream peerpb.CaptureService_CaptureClient
	close  context.CancelFunc
}

// open returns a session with the first of a range's replicas that takes the first step.
func (c *Capturer) open(ctx context.Context, r *peerpb.Range, span token.Span, first peerpb.CaptureStep) (*session, error) {
	failure, leader := fmt.Errorf("range %d has no replica in reach", r.Id), c.Leader(span.End)
	for i, id := range append([]string{string(leader)}, r.Replicas...) {
		node := raftgroup.NodeID(id)
		conn, err := c.Dial(node)
		if err != nil || !c.Reachable(node) || i > 0 && node == leader {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		s := &session{group: r.Id, span: span, close: cancel}
		go c.watch(ctx, node, cancel)
		s.stream, err = peerpb.NewCaptureServiceClient(conn).Capture(ctx,
			grpc.ForceCodecV2(vtcodec.Codec{}), grpc.MaxCallRecvMsgSize(2*bulk.MaxBlockBytes))
		if err == nil {
			err = s.take(first)
		}
		if err == nil {
			return s, nil
		}
		if cancel(); i == 0 || leader == "" {
			failure = err
		}
	}
	return nil, failure
}

func (c *Capturer) watch(ctx context.Context, node raftgroup.NodeID, giveUp func()) {
	for heard := time.Now(); time.Since(heard) < silenceLimit; {
		if !pause.For(ctx, watchEvery) {
			return
		}
		if c.Reachable(node) {
			heard = time.Now()
		}
	}
	giveUp()
}

func closeAll(sessions []*session) {
	for _, s := range sessions {
		if s != nil {
			s.close()
		}
	}
}

// send leaves the cause of a failure to the next Recv.
func (s *session) send(request *peerpb.CaptureRequest) {
	request.Group, request.Start, request.End = s.group, int64(s.span.Start), int64(s.span.End)
	_ = s.stream.Send(request)
}

func (s *session) take(step peerpb.CaptureStep) error {
	timeout := time.AfterFunc(stepTimeout, s.close)
	s.send(&peerpb.CaptureRequest{Step: step})
	_, err := s.stream.Recv()
	if !timeout.Stop() {
		return fmt.Errorf("range %d did not answer within %v", s.group, stepTimeout)
	}
	if err != nil {
		return fmt.Errorf("range %d: %s", s.group, status.Convert(err).Message())
	}
	return nil
}

func newExport(tables []*schema.Table, markers bool) (*peerpb.CaptureRequest, error) {
	request := &peerpb.CaptureRequest{Markers: markers}
	for _, table := range tables {
		encoded, err := json.Marshal(table)
		if err != nil {
			return nil, err
		}
		request.Tables = append(request.Tables, encoded)
	}
	return request, nil
}

// export closes the session.
func (s *session) export(what *peerpb.CaptureRequest, emit func(cluster.Block) error) error {
	defer s.close()
	s.send(&peerpb.CaptureRequest{Step: peerpb.CaptureStep_CAPTURE_STEP_EXPORT, Tables: what.Tables, Markers: what.Markers})
	for {
		response, err := s.stream.Recv()
		if errors.Is(err, io.EOF) {
			return emit(cluster.Block{})
		} else if err != nil {
			return unavailable(fmt.Errorf("the node that was sending range %d stopped: %s", s.group, status.Convert(err).Message()))
		}
		if err := emit(cluster.Block{Table: schema.TableID(response.TableId), Data: response.Block, Rows: response.Rows}); err != nil {
			return err
		}
	}
}
