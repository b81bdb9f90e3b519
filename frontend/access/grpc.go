package access

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"flotilla/api/flotillav1"
	"flotilla/frontend/grpcerr"
)

type callerKey struct{}

// ServerOptions make a gRPC server log in every call but those to the health service, and check the rights
// for the admin service.
func (g *Gate) ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			ctx, err := g.admit(ctx, info.FullMethod)
			if err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			ctx, err := g.admit(stream.Context(), info.FullMethod)
			if err != nil {
				return err
			}
			return handle(service, admittedStream{stream, ctx})
		}),
	}
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }

// Caller returns the user who made a call to a server that has the gate's ServerOptions.
func (g *Gate) Caller(ctx context.Context) *User {
	if user, ok := ctx.Value(callerKey{}).(*User); ok {
		return user
	}
	return g.anonymous
}

func (g *Gate) admit(ctx context.Context, method string) (context.Context, error) {
	if !g.Required() || strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return ctx, nil
	}
	user, err := g.loginBasic(ctx, ClientOf(ctx), strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","))
	if err == nil {
		err = user.Check(methodNeed(method))
	}
	if err != nil {
		return nil, grpcerr.From(err)
	}
	return context.WithValue(ctx, callerKey{}, user), nil
}

var harmlessMethods = []string{
	flotillav1.AdminService_CompactionStats_FullMethodName,
	flotillav1.AdminService_DescribeCluster_FullMethodName,
	flotillav1.AdminService_Endpoints_FullMethodName,
	flotillav1.AdminService_GarbageCollection_FullMethodName,
	flotillav1.AdminService_Info_FullMethodName,
	flotillav1.AdminService_Ranges_FullMethodName,
	flotillav1.AdminService_Status_FullMethodName,
	flotillav1.AdminService_TableStats_FullMethodName,
}

// methodNeed guards a new admin method until it is listed as harmless. Other services check their own tables.
func methodNeed(method string) Need {
	switch {
	case slices.Contains(harmlessMethods, method):
		return Monitor
	case strings.HasPrefix(method, "/flotilla.v1.AdminService/"), strings.HasPrefix(method, "/flotilla.v1.BackupService/"):
		return Operate
	default:
		return LoggedIn
	}
}

// ClientOf returns the address from which a gRPC call came.
func ClientOf(ctx context.Context) (client netip.AddrPort) {
	if caller, ok := peer.FromContext(ctx); ok {
		if address, ok := caller.Addr.(*net.TCPAddr); ok {
			client = address.AddrPort()
		}
	}
	return client
}
