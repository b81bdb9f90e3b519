package peers

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// dropWhenRefused returns options under which a member's connection is replaced once its other end refuses a call,
// as another node does that has taken the member's address. Nothing else would replace it: the connection is sound,
// and the member counts as reachable as soon as it has dialled this node.
func (d *Directory) dropWhenRefused(p *peer) []grpc.DialOption {
	var once sync.Once
	check := func(conn *grpc.ClientConn, err error) error {
		if err != nil && status.Code(err) == codes.PermissionDenied {
			once.Do(func() { time.AfterFunc(reconnectDelay, func() { d.drop(p, conn) }) })
		}
		return err
	}
	return []grpc.DialOption{
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
			invoke grpc.UnaryInvoker, options ...grpc.CallOption,
		) error {
			return check(conn, invoke(ctx, method, request, reply, conn, options...))
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, description *grpc.StreamDesc, conn *grpc.ClientConn, method string,
			open grpc.Streamer, options ...grpc.CallOption,
		) (grpc.ClientStream, error) {
			stream, err := open(ctx, description, conn, method, options...)
			if err != nil {
				return nil, err
			}
			return &checkedStream{stream, conn, check}, nil
		}),
	}
}

type checkedStream struct {
	grpc.ClientStream
	conn  *grpc.ClientConn
	check func(*grpc.ClientConn, error) error
}

func (s *checkedStream) RecvMsg(message any) error {
	return s.check(s.conn, s.ClientStream.RecvMsg(message))
}

// drop makes the next Conn dial again, at the member's other address.
func (d *Directory) drop(p *peer, conn *grpc.ClientConn) {
	d.mu.Lock()
	if p.conn == conn {
		p.conn = nil
	}
	d.mu.Unlock()
	_ = conn.Close() // fails only if it is closed already
}
