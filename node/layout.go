package node

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/cql/cqlerr"
	"flotilla/node/coordinator"
	"flotilla/node/meta"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// Layout returns this node's copy of the members and the ranges, which the caller must not change.
func (n *Node) Layout() *peerpb.Layout { return n.metadata.Layout() }

// changeLayout commits what change makes of a copy of the latest layout, calling it again if another change wins the
// race. It returns the result, which this node's own copy may still lack.
func (n *Node) changeLayout(ctx context.Context, change func(*peerpb.Layout) error) (*peerpb.Layout, error) {
	for {
		if err := n.refreshMetadata(ctx); err != nil {
			return nil, err
		}
		before := n.Layout()
		after := proto.CloneOf(before)
		if err := change(after); err != nil || proto.Equal(before, after) {
			return before, err
		}
		after.Version++
		command, err := meta.NewLayoutChange(before, after)
		if err != nil {
			return nil, err
		}
		if committed, err := n.commitMetadata(command); committed || err != nil {
			return after, err
		}
	}
}

// changeLayoutIfNeeded spares the metadata group a change that this node's copy already shows to be needless.
func (n *Node) changeLayoutIfNeeded(ctx context.Context, change func(*peerpb.Layout) error) error {
	known := n.Layout()
	trial := proto.CloneOf(known)
	if change(trial) == nil && proto.Equal(known, trial) {
		return nil
	}
	_, err := n.changeLayout(ctx, change)
	return err
}

// layoutError turns a failure of changeLayout into a gRPC status: the metadata's own may pass, and a refusal is final.
func layoutError(err error) error {
	if _, passing := errors.AsType[*cqlerr.Error](err); passing {
		return status.Error(codes.Unavailable, cqlerr.From(err).Message)
	} else if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return nil
}

// commitMetadata proposes a compare-and-set, and tells whether it won.
func (n *Node) commitMetadata(command []byte) (committed bool, err error) {
	done := make(chan error, 1)
	n.ProposeMetadata(command, func(answer []byte, err error) {
		committed = meta.Committed(answer)
		done <- err
	})
	err = <-done
	return committed, err
}

// allocateRangeID returns an id that no other range has or will get.
func (n *Node) allocateRangeID(ctx context.Context) (id uint64, err error) {
	_, err = n.changeLayout(ctx, func(layout *peerpb.Layout) error {
		id = layout.NextRangeId
		layout.NextRangeId++
		return nil
	})
	return id, err
}

// followLayout keeps this node's connections, replicas and routes in line with the layout, and then wakes the loops
// that act on it.
func (n *Node) followLayout(ctx context.Context) {
	for ; ctx.Err() == nil; pause.Until(ctx, retryEvery, n.relayout) {
		n.followMembers(n.Layout())
		n.route()
		if err := n.startMissingReplicas(); err != nil && ctx.Err() == nil {
			n.config.Logger.Error("cannot start a replica; trying again", "error", err)
		}
		n.route()
		n.steering.Notify()
		n.balancing.Notify()
	}
}

// routed is what the coordinator's routes were made from.
type routed struct {
	layout   *peerpb.Layout
	replicas *replicaMap
}

// route passes on a change of the layout, or of this node's replicas.
func (n *Node) route() {
	now := routed{n.Layout(), n.replicas.byID.Load()}
	if now == n.routed {
		return
	}
	n.routed = now
	local := map[raftgroup.GroupID]coordinator.Replica{}
	for id, r := range *now.replicas {
		local[id] = r
	}
	n.SetLayout(now.layout, local)
	for _, r := range ring.Groups(now.layout) {
		preferred := r.Target[0]
		if r.Id != ring.MetadataID && !ring.Settled(r) {
			preferred = "" // a hand-over would start the copy to a new replica again
		}
		if group := n.group(r.Id); group != nil {
			group.SetPreferred(raftgroup.NodeID(preferred))
		}
	}
}

// group returns this node's replica of a range or of the metadata, or nil.
func (n *Node) group(id uint64) *raftgroup.Group {
	if id == ring.MetadataID {
		return n.metaGroup
	}
	if r := n.replicas.get(raftgroup.GroupID(id)); r != nil {
		return r.Group()
	}
	return nil
}
