package raftgroup

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/pause"
	"flotilla/api/raftpb"
	"flotilla/api/vtcodec"
)

const (
	redialDelay = 50 * time.Millisecond
	// A paused peer accepts a connection and never answers.
	greetingTimeout = 2 * time.Second
)

var callOptions = []grpc.CallOption{grpc.ForceCodecV2(vtcodec.Codec{}), grpc.MaxCallRecvMsgSize(MaxMessageBytes)}

// peer is another node. It is reachable while it has a link.
type peer struct {
	id     NodeID
	host   *Host
	header raft.RPCHeader
	link   atomic.Pointer[link]
	// clockOffset is zero until the first beat.
	clockOffset atomic.Int64
	diskFull    atomic.Bool
	// passedOver is when the peer last confirmed a read later than another, as clock.elapsed.
	passedOver atomic.Int64
	// unwatch ends the dialling, and is nil while there is none. Guarded by host.mu.
	unwatch context.CancelFunc
}

// Reachable tells whether a peer has answered lately. Asking about a new peer starts watching it.
func (h *Host) Reachable(id NodeID) bool { return id == h.config.ID || h.watch(id).reachable() }

// Forget stops watching a node that has left the cluster.
func (h *Host) Forget(id NodeID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.peers[id]; p != nil && p.unwatch != nil {
		p.unwatch()
		p.unwatch = nil
		p.clockOffset.Store(0)
	}
}

func (h *Host) watch(id NodeID) *peer {
	h.mu.RLock()
	p := h.peers[id]
	watched := p != nil && p.unwatch != nil
	h.mu.RUnlock()
	if watched {
		return p
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if p = h.peers[id]; p == nil {
		p = &peer{id: id, host: h, header: headerFrom(id)}
		h.peers[id] = p
	}
	if p.unwatch == nil && h.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(h.ctx)
		p.unwatch = cancel
		h.workers.Go(func() { p.keepLinked(ctx) })
	}
	return p
}

func (h *Host) allPeers() []*peer {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Values(h.peers))
}

func (p *peer) reachable() bool { return p.link.Load() != nil }

// call sends a request, which must not change afterwards. done runs once, on the link's goroutine. A request
// that cannot be sent, or whose link breaks, gets the reply refused.
func (p *peer) call(request *raftpb.Request, done func(*raftpb.Reply)) {
	if l := p.link.Load(); l != nil {
		l.call(request, done)
	} else {
		done(refused)
	}
}

// ask is call for a goroutine that can wait.
func (p *peer) ask(ctx context.Context, request *raftpb.Request) *raftpb.Reply {
	replies := make(chan *raftpb.Reply, 1)
	p.call(request, func(reply *raftpb.Reply) { replies <- reply })
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		return refused
	}
}

// keepLinked dials while there is no link. Either node may know of the other first, so both dial, but the one with
// the higher id holds back so that they seldom collide.
func (p *peer) keepLinked(ctx context.Context) {
	for ctx.Err() == nil {
		if p.host.config.ID > p.id {
			pause.For(ctx, redialDelay+rand.N(redialDelay))
		}
		if l := p.link.Load(); l != nil {
			select {
			case <-l.ctx.Done():
			case <-ctx.Done():
			}
		} else if err := p.dial(ctx); err != nil {
			p.host.logger.Debug("no Raft stream", "peer", p.id, "error", err)
		}
		pause.For(ctx, redialDelay/2)
	}
}

func (p *peer) client() (raftpb.RaftServiceClient, error) {
	conn, err := p.host.config.Dial(p.id)
	return raftpb.NewRaftServiceClient(conn), err
}

// dial opens a stream, and serves it until it ends.
func (p *peer) dial(ctx context.Context) error {
	client, err := p.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(greetingTimeout, cancel)
	stream, err := client.Exchange(ctx, callOptions...)
	if err == nil {
		_, err = stream.Recv()
	}
	if timeout.Stop(); err != nil {
		return err
	}
	p.serve(ctx, stream)
	return nil
}

// serve makes the stream the peer's link, in place of any other, until it ends.
func (p *peer) serve(ctx context.Context, stream batchStream) {
	l := newLink(ctx, p, stream)
	defer context.AfterFunc(p.host.ctx, l.cancel)()
	p.replaceLink(nil, l)
	go l.send()
	go l.receive()
	<-l.ctx.Done()
	p.replaceLink(l, nil)
	l.close()
}

// replaceLink installs next. If only is set, it does so only in place of that link.
func (p *peer) replaceLink(only, next *link) {
	h := p.host
	h.linksMu.Lock()
	defer h.linksMu.Unlock()
	previous := p.link.Load()
	if only != nil && previous != only {
		return
	}
	p.link.Store(next)
	if previous != nil && next != nil {
		previous.cancel()
		return
	}
	if h.ctx.Err() != nil {
		return
	}
	h.logger.Info("Raft peer", "peer", p.id, "reachable", next != nil)
	h.reachability.fire()
	if next == nil {
		// A broken connection is the fastest sign of a dead leader. If it lives, the pre-vote protects it.
		for _, g := range h.allGroups() {
			if known := g.leadership.Load(); known.peer == p {
				g.forgetLeader(known.term)
			}
		}
	}
	if h.config.OnReachable != nil {
		h.config.OnReachable(p.id, next != nil)
	}
}

// service is the gRPC face of a host.
type service struct {
	raftpb.UnimplementedRaftServiceServer
	host *Host
}

// Register adds the peer service to a server, which should use vtcodec and must accept MaxMessageBytes.
func (h *Host) Register(server grpc.ServiceRegistrar) {
	raftpb.RegisterRaftServiceServer(server, service{host: h})
}

// handle runs a stream's work on behalf of its peer, as one of the goroutines that Close waits for.
func (s service) handle(ctx context.Context, work func(*peer) error) error {
	id := s.host.config.PeerOf(ctx)
	if id == "" || id == s.host.config.ID {
		return status.Error(codes.PermissionDenied, "the caller is not a peer of this node")
	}
	result := make(chan error, 1)
	if s.host.spawn(func() { result <- work(s.host.watch(id)) }) {
		select {
		case err := <-result:
			return err
		case <-s.host.ctx.Done(): // returning ends the stream, and with it the work
		}
	}
	return status.Error(codes.Unavailable, ErrClosed.Error())
}

func (s service) Exchange(stream raftpb.RaftService_ExchangeServer) error {
	return s.handle(stream.Context(), func(p *peer) error {
		// The greeting tells the caller that the stream was accepted.
		if err := stream.Send(&raftpb.Batch{}); err != nil {
			return err
		}
		p.serve(stream.Context(), stream)
		return nil
	})
}
