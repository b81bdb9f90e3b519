package capture

import (
	"encoding/json"
	"errors"
	"fmt"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/schema"
	"flotilla/node/replica"
	"flotilla/raftgroup"
	"flotilla/storage"
)

// Service is the replicas' side of a capture.
type Service struct {
	peerpb.UnimplementedCaptureServiceServer
	// Replica returns this node's replica of a range, or nil.
	Replica func(raftgroup.GroupID) *replica.Replica
}

// Capture implements peerpb.CaptureServiceServer.
func (s Service) Capture(stream peerpb.CaptureService_CaptureServer) error {
	var hold *replica.Hold
	var pin *storage.Pin
	defer func() {
		if hold != nil {
			hold.End()
		}
		if pin != nil {
			pin.Release()
		}
	}()
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		r, span := s.Replica(raftgroup.GroupID(request.Group)), token.Span{Start: token.Token(request.Start), End: token.Token(request.End)}
		switch step := request.Step; {
		case step == peerpb.CaptureStep_CAPTURE_STEP_EXPORT && pin != nil:
			return export(pin, span, request, stream) // even if the replica has moved away since
		case r == nil:
			err = errors.New("it has moved to another node")
		case step == peerpb.CaptureStep_CAPTURE_STEP_HOLD && hold == nil:
			hold, err = r.HoldBatches(stream.Context(), span)
		case step == peerpb.CaptureStep_CAPTURE_STEP_PIN && pin == nil:
			pin, err = r.Pin(stream.Context(), span)
		case step == peerpb.CaptureStep_CAPTURE_STEP_RELEASE && hold != nil:
			err = hold.Confirm(stream.Context())
		default:
			err = fmt.Errorf("%v came out of turn", step)
		}
		if err == nil {
			err = stream.Send(new(peerpb.CaptureResponse))
		}
		if err != nil {
			return err
		}
	}
}

func export(pin *storage.Pin, span token.Span, request *peerpb.CaptureRequest, stream peerpb.CaptureService_CaptureServer) error {
	var table *schema.Table
	packer := bulk.NewPacker(func(block []byte, rows int) error {
		return stream.Send(&peerpb.CaptureResponse{TableId: uint32(table.ID), Block: block, Rows: int64(rows)})
	})
	for _, encoded := range request.Tables {
		table = new(schema.Table)
		if err := json.Unmarshal(encoded, table); err != nil {
			return err
		}
		if err := pin.Export(table, span, request.Markers, packer); err != nil {
			return err
		}
	}
	return nil
}
