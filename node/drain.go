package node

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"flotilla/api/flotillav1"
)

// With these bounds a node stops well inside the 30 s that Kubernetes allows by default.
const (
	handOverPatience = 10 * time.Second
	clientPatience   = 5 * time.Second
)

type drainState struct {
	begun atomic.Bool
	// mu lets one drain run at a time. A second one finds its steps done.
	mu       sync.Mutex
	sendAway []func(context.Context)
}

// OnDrain adds a function that sends a port's clients elsewhere, and returns when they are gone or its context ends.
func (n *Node) OnDrain(sendAway func(context.Context)) {
	n.drain.mu.Lock()
	defer n.drain.mu.Unlock()
	n.drain.sendAway = append(n.drain.sendAway, sendAway)
}

// Drain prepares the node to stop unnoticed, in a bounded time, and reports each step. The node goes on replicating.
// It returns the number of groups that no other node could take over.
func (n *Node) Drain(report func(step string)) (stillLeads int) {
	n.drain.mu.Lock()
	defer n.drain.mu.Unlock()
	n.drain.begun.Store(true)

	report("Handing over leadership")
	ctx, cancel := context.WithTimeout(context.Background(), handOverPatience)
	defer cancel()
	stillLeads = n.host.StepAside(ctx)

	report("Sending clients elsewhere")
	ctx, cancel = context.WithTimeout(context.Background(), clientPatience)
	defer cancel()
	for _, sendAway := range n.drain.sendAway {
		sendAway(ctx)
	}

	report("Flushing")
	if err := n.flushAll(); err != nil {
		n.config.Logger.Warn("cannot flush, so the next start replays more of the log", "error", err)
	}
	n.config.Logger.Info("drained", "still_leads", stillLeads)
	return stillLeads
}

// Draining reports whether Drain has been called.
func (n *Node) Draining() bool { return n.drain.begun.Load() }

func (s adminService) Drain(_ *flotillav1.DrainRequest, stream grpc.ServerStreamingServer[flotillav1.DrainResponse]) error {
	stillLeads := s.node.Drain(func(step string) {
		_ = stream.Send(&flotillav1.DrainResponse{Progress: &flotillav1.Progress{Step: step}}) // it goes on without its caller
	})
	return stream.Send(&flotillav1.DrainResponse{StillLeads: int32(stillLeads)})
}
