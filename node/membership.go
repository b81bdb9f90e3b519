package node

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
)

// Format is the newest version of commands and files that this release supports. Code that adds one must write it
// only once Layout().Format has reached it, which happens when every member runs a release that supports it.
const Format = 1

// admit makes a newcomer a member. Only the code FailedPrecondition tells it not to ask again.
func (n *Node) admit(ctx context.Context, newcomer *peerpb.Member) (*peerpb.Layout, error) {
	select {
	case <-n.open:
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	layout, err := n.changeLayout(ctx, func(layout *peerpb.Layout) error {
		return ring.Admit(layout, proto.CloneOf(newcomer), n.reachable)
	})
	if errors.Is(err, ring.ErrNameInUse) {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return layout, layoutError(err)
}

// keepMembership follows this node's own entry in the layout: it keeps it true, and acts when it says to go.
func (n *Node) keepMembership(ctx context.Context) {
	var (
		seen     *peerpb.Layout
		reported = time.Now()
	)
	for ; ctx.Err() == nil; pause.For(ctx, retryEvery/4) {
		if err := n.formation.CheckStanding(); err != nil {
			n.fail(err)
			return
		}
		layout := n.Layout()
		switch self := ring.Member(layout, string(n.self)); {
		case self.GetState() == ring.Left:
			n.leave(ctx)
			return
		case self.GetState() == ring.Joining && time.Since(reported) > reportWaitingEvery:
			reported = time.Now()
			done, total := n.replicasArrived(layout)
			n.config.Logger.Info("joining", "replicas", done, "of", total, "splits_left", len(ring.UncutTokens(layout)), "replaces", self.Replaces)
		}
		refresh := func(next *peerpb.Layout) error {
			ring.Refresh(next, n.formation.Self(), n.reachable)
			return nil
		}
		if layout != seen && n.metaGroup.Leader() != "" && n.changeLayoutIfNeeded(ctx, refresh) == nil {
			seen = layout
		}
	}
}

func (n *Node) replicasArrived(layout *peerpb.Layout) (done, total int) {
	for _, r := range ring.Holdings(layout, string(n.self)) {
		if total++; ring.Settled(r) {
			done++
		}
	}
	return done, total
}

// leave ends a decommission. The process stays up and idle, as a supervisor would restart one that exits.
func (n *Node) leave(ctx context.Context) {
	if err := n.folder.UpdateIdentity(func(identity *peerpb.Identity) error {
		identity.Decommissioned = true
		return nil
	}); err != nil {
		n.fail(err)
		return
	}
	n.Drain(func(string) {})
	for len(n.replicas.all()) > 0 && pause.For(ctx, progressPoll) {
	}
	// The others stop answering once it is dropped, so the change may commit and still seem to fail.
	for listed := true; listed && ctx.Err() == nil; pause.For(ctx, progressPoll) {
		attempt, cancel := context.WithTimeout(ctx, peerTimeout)
		_, err := n.changeLayout(attempt, func(layout *peerpb.Layout) error {
			ring.Drop(layout, string(n.self))
			return nil
		})
		cancel()
		listed = err != nil && ring.Member(n.directory.Layout(), string(n.self)) != nil
	}
	if ctx.Err() != nil {
		return
	}
	if err := n.disconnect(); err != nil {
		n.fail(err)
	}
	n.config.Logger.Info("this node is decommissioned, and may be stopped; its next start joins as a new node")
	close(n.left)
}
