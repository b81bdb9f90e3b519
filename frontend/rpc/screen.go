package rpc

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "flotilla/api/flotillav1"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/grpcerr"
)

// The generated decoders are fast because they trust their input: they recurse without limit, which could end the
// process, and take any bytes for a string. So a request is screened before it is decoded.

var errMalformed = cqlerr.Invalidf("The request is not a well-formed protobuf message of this method's type")

// layout says which fields of a message are strings and messages, by field number.
type layout struct{ fields []fieldLayout }

type fieldLayout struct {
	text    bool
	message *layout
}

var layouts = layoutsOf(pb.File_flotilla_v1_query_proto, pb.File_flotilla_v1_partition_proto)

func layoutsOf(files ...protoreflect.FileDescriptor) map[protoreflect.FullName]*layout {
	all := map[protoreflect.FullName]*layout{}
	var describe func(protoreflect.MessageDescriptor) *layout
	describe = func(message protoreflect.MessageDescriptor) *layout {
		if message == nil {
			return nil
		}
		if known := all[message.FullName()]; known != nil {
			return known
		}
		l := new(layout)
		all[message.FullName()] = l
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			l.fields = append(l.fields, make([]fieldLayout, max(0, int(field.Number())+1-len(l.fields)))...)
			l.fields[field.Number()] = fieldLayout{field.Kind() == protoreflect.StringKind, describe(field.Message())}
		}
		return l
	}
	for _, file := range files {
		for i := range file.Messages().Len() {
			describe(file.Messages().Get(i))
		}
	}
	return all
}

// cutField takes a field off the front of a message. Its content has no length before it.
func cutField(message []byte) (number protowire.Number, kind protowire.Type, content, rest []byte, err error) {
	number, kind, n := protowire.ConsumeTag(message)
	if n < 0 || kind == protowire.StartGroupType {
		return 0, 0, nil, nil, errMalformed
	}
	if message = message[n:]; kind == protowire.BytesType {
		content, n = protowire.ConsumeBytes(message)
	} else if n = protowire.ConsumeFieldValue(number, kind, message); n >= 0 {
		content = message[:n]
	}
	if n < 0 {
		return 0, 0, nil, nil, errMalformed
	}
	return number, kind, content, message[n:], nil
}

func (l *layout) screen(message []byte, depth int, count *int) error {
	if *count++; *count > maxInnerMessages {
		return cqlerr.Invalidf("The request holds more than %d values and other messages: split it into several", maxInnerMessages)
	}
	if depth > maxNesting {
		return cqlerr.Invalidf("The request's messages are nested more than %d deep, which no CQL type is", maxNesting)
	}
	for len(message) > 0 {
		number, kind, content, rest, err := cutField(message)
		if err != nil {
			return err
		}
		if message = rest; int(number) >= len(l.fields) {
			continue
		}
		switch field := l.fields[number]; {
		case field == fieldLayout{}:
		case kind != protowire.BytesType:
			return errMalformed
		case field.message != nil:
			if err := field.message.screen(content, depth+1, count); err != nil {
				return err
			}
		case !utf8.Valid(content):
			return cqlerr.Invalidf("A string in the request is not valid UTF-8: send arbitrary bytes as a blob")
		}
	}
	return nil
}

type decodable interface {
	proto.Message
	UnmarshalVTUnsafe([]byte) error
}

// decode fills message, which then borrows data.
func decode(data []byte, message decodable) error {
	var count int
	if err := layouts[message.ProtoReflect().Descriptor().FullName()].screen(data, 0, &count); err != nil {
		return err
	}
	if message.UnmarshalVTUnsafe(data) != nil {
		return errMalformed
	}
	return nil
}

// undecoded takes a message from the codec as it is.
type undecoded []byte

func (u *undecoded) UnmarshalVTUnsafe(data []byte) error {
	*u = data
	return nil
}

// receiveScreened decodes after gRPC has returned, because it reports a codec's every error as INTERNAL.
func receiveScreened(receive func(any) error, into any) error {
	message, ok := into.(decodable)
	if !ok {
		return receive(into)
	}
	var data undecoded
	if err := receive(&data); err != nil {
		return err
	}
	return grpcerr.From(decode(data, message))
}

// screened registers services whose requests are screened, and whose handlers cannot end the node by a panic.
type screened struct{ server *grpc.Server }

func (s screened) RegisterService(plain *grpc.ServiceDesc, implementation any) {
	service := *plain
	service.Methods, service.Streams = slices.Clone(plain.Methods), slices.Clone(plain.Streams)
	for i, method := range plain.Methods {
		service.Methods[i].Handler = func(srv any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (_ any, err error) {
			defer catch(&err)
			return method.Handler(srv, ctx, func(into any) error { return receiveScreened(receive, into) }, intercept)
		}
	}
	for i, method := range plain.Streams {
		service.Streams[i].Handler = func(srv any, stream grpc.ServerStream) (err error) {
			defer catch(&err)
			return method.Handler(srv, screenedStream{stream})
		}
	}
	s.server.RegisterService(&service, implementation)
}

// catch, when deferred, turns a panic into the call's INTERNAL error. gRPC itself recovers none.
func catch(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a gRPC call panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = grpcerr.From(fmt.Errorf("the call failed, and the node's log has the details: %v", cause))
	}
}

type screenedStream struct{ grpc.ServerStream }

func (s screenedStream) RecvMsg(into any) error { return receiveScreened(s.ServerStream.RecvMsg, into) }
