// Package rpc is the gRPC front door: the Query and Partition services of flotilla.v1, with health and reflection.
//
// It converts values and messages, and leaves their meaning to the engine: a Partition call is written out as a
// CQL statement with markers, whose plan the engine keeps. Logins are the gate's, and rights the engine's.
package rpc

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	pb "flotilla/api/flotillav1"
	"flotilla/api/vtcodec"
	"flotilla/frontend/access"
	"flotilla/frontend/cluster"
	"flotilla/frontend/engine"
)

const (
	// A goroutine that is kept has grown its stack already, which is a fifth of a unary call's cost.
	streamWorkers = 256
	// A fixed window turns off gRPC's bandwidth probes, which cost a ping for each burst.
	streamWindowBytes, connectionWindowBytes = 1 << 20, 8 << 20
	// A call ends within this time. A stream may never end, and its client resends what was not answered.
	closePatience = 2 * time.Second
)

// Server is a gRPC server, on which further services may be registered before it serves.
type Server struct {
	*grpc.Server
	health *healthService
}

// door is what the services share.
type door struct {
	engine *engine.Engine
	ring   cluster.Ring
	// running holds a share for each request that the engine is working on.
	running *semaphore.Weighted
	// unsentBytes sums the rows that wait on all streams.
	unsentBytes atomic.Int64
}

// NewServer returns a server in front of an engine. options add to its own, such as for TLS.
func NewServer(statements *engine.Engine, ring cluster.Ring, options ...grpc.ServerOption) *Server {
	options = append(options, statements.Gate().ServerOptions()...)
	server := grpc.NewServer(append(options,
		grpc.ForceServerCodecV2(vtcodec.Codec{}),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)...)
	d := &door{engine: statements, ring: ring, running: semaphore.NewWeighted(runningBytes)}
	pb.RegisterQueryServiceServer(screened{server}, queryService{door: d})
	pb.RegisterPartitionServiceServer(screened{server}, partitionService{door: d})
	reflection.Register(server)
	return &Server{server, registerHealth(server, ring.CaughtUp)}
}

// Serve serves until Close or Stop.
func (s *Server) Serve(listener net.Listener) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go s.health.follow(ctx)
	return s.Server.Serve(listener)
}

// Drain makes the health service turn clients away. Calls are still served, as operators need the same port.
func (s *Server) Drain(context.Context) { s.health.Shutdown() }

// Close tells clients to go elsewhere, and gives their calls a moment to end.
func (s *Server) Close() {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.GracefulStop()
	}()
	select {
	case <-ended:
	case <-time.After(closePatience):
		go s.Stop() // it would wait behind GracefulStop for a handler that ignores its context
	}
}

func (d *door) session(ctx context.Context) *engine.Session {
	return d.engine.NewSessionFor(d.engine.Gate().Caller(ctx), access.ClientOf(ctx))
}
