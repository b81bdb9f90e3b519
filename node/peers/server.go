package peers

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"flotilla/api/peerpb"
	"flotilla/api/vtcodec"
	"flotilla/raftgroup"
)

const (
	clusterHeader = "flotilla-cluster"
	fromHeader    = "flotilla-from"
	toHeader      = "flotilla-to"
)

// envelope addresses each call on a member's connection.
type envelope struct{ cluster, from, to string }

func (e envelope) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{clusterHeader: e.cluster, fromHeader: e.from, toHeader: e.to}, nil
}

func (envelope) RequireTransportSecurity() bool { return false }

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}

// Caller returns the member that made a call.
func Caller(ctx context.Context) raftgroup.NodeID { return raftgroup.NodeID(header(ctx, fromHeader)) }

// Called tells whether a member of any cluster has called this node, and so takes it for a peer.
func (d *Directory) Called() bool { return d.called.Load() }

// NewServer returns a server for the peer port. Greetings aside, it answers only members, and only
// once open is closed.
func (d *Directory) NewServer(open <-chan struct{}) *grpc.Server {
	admit := func(ctx context.Context, method string) error {
		if strings.HasPrefix(method, "/"+peerpb.MembershipService_ServiceDesc.ServiceName+"/") {
			return nil
		}
		if header(ctx, clusterHeader) != "" && !d.called.Load() {
			d.called.Store(true)
		}
		select {
		case <-open:
			return d.checkEnvelope(ctx)
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return grpc.NewServer(
		grpc.Creds(d.credentials),
		grpc.ForceServerCodecV2(vtcodec.Codec{}),
		grpc.MaxRecvMsgSize(raftgroup.MaxMessageBytes),
		grpc.InitialWindowSize(windowBytes),
		grpc.InitialConnWindowSize(windowBytes),
		grpc.ReadBufferSize(socketBufferBytes),
		grpc.WriteBufferSize(socketBufferBytes),
		experimental.BufferPool(vtcodec.Pool{}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := admit(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := admit(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(service, stream)
		}),
	)
}

func (d *Directory) checkEnvelope(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case header(ctx, clusterHeader) != d.layout.GetClusterId():
		return status.Errorf(codes.PermissionDenied, "this node belongs to cluster %s", d.layout.GetClusterId())
	case header(ctx, toHeader) != d.self:
		return status.Errorf(codes.PermissionDenied, "this is node %s", d.self)
	case d.peers[header(ctx, fromHeader)] == nil:
		return status.Error(codes.PermissionDenied, "the caller is not a member of this cluster")
	}
	return nil
}
