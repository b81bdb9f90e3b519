package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"flotilla/api/disk"
	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/link"
	"flotilla/node/replica"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

var errReplicaExists = errors.New("this node already has a replica of the range")

func (n *Node) rangePath(id raftgroup.GroupID) string {
	return n.folder.Path("ranges", fmt.Sprintf("%d.db", id))
}

func (n *Node) fileBytes(id raftgroup.GroupID) int64 {
	if info, err := os.Stat(n.rangePath(id)); err == nil {
		return info.Size()
	}
	return 0
}

// startReplica adds a replica to this node. place, unless nil, first puts its file at the given path. span and
// epoch count only while that file holds no state.
func (n *Node) startReplica(id raftgroup.GroupID, span token.Span, epoch uint64, group raftgroup.GroupConfig, place func(path string) error) (err error) {
	if !n.replicas.take(id) {
		return errReplicaExists
	}
	if place != nil {
		err = place(n.rangePath(id))
	}
	var started *replica.Replica
	if err == nil {
		started, err = replica.Start(n.replicaConfig(id, span, epoch, group))
	}
	if err != nil {
		n.replicas.release(id)
		return err
	}
	n.replicas.change(func(replicas replicaMap) { replicas[id] = started })
	n.relayout.Notify()
	n.tending.Notify()
	return nil
}

func (n *Node) replicaConfig(id raftgroup.GroupID, span token.Span, epoch uint64, group raftgroup.GroupConfig) replica.Config {
	return replica.Config{
		Self: n.self, ID: id, Listed: replica.Descriptor{Span: span, Epoch: epoch}, Group: group, Path: n.rangePath(id),
		Host: n.host, Store: n.store, Staleness: n.config.FollowerStaleness, Logger: n.config.Logger,
		OnFailure: n.fail,
		StartChild: func(child *peerpb.ChildRange, preferred raftgroup.NodeID, place func(string) error) error {
			return n.startChild(id, child, preferred, place)
		},
		Wake: func() {
			n.tending.Notify()
			n.steering.Notify()
		},
		Alone: func() bool { return isSoleReplica(ring.Group(n.Layout(), uint64(id)), n.self) },
		Post: func(t token.Token, op link.Op, asOf partition.Micros, mutation []byte, done func(error)) {
			n.Post(t, op, asOf, mutation, done)
		},
	}
}

// startListed starts the replica of a range as its file, its log or its leader has it. Only one of the cluster's first
// ranges is founded here, and only by its first replicas, however the layout has changed since.
func (n *Node) startListed(r *peerpb.Range) error {
	var group raftgroup.GroupConfig
	if len(r.Target) > 0 {
		group.Preferred = raftgroup.NodeID(r.Target[0])
	}
	if first := n.foundedHere(r.Id); first != nil {
		r, group.Voters = first, nodeIDs(first.Replicas)
	}
	err := n.startReplica(raftgroup.GroupID(r.Id), ring.Span(r), r.Epoch, group, nil)
	if errors.Is(err, errReplicaExists) {
		return nil
	}
	return err
}

// foundedHere returns a group as the cluster began with it, if this node was among its replicas.
func (n *Node) foundedHere(id uint64) *peerpb.Range {
	genesis := n.folder.Identity().Genesis
	if r := ring.Group(genesis, id); genesis.Version == 0 && slices.Contains(r.GetReplicas(), string(n.self)) {
		return r
	}
	return nil
}

// startStoredReplicas starts a replica for each file. The layout may not list one yet, if it comes from a split.
func (n *Node) startStoredReplicas() error {
	if err := errors.Join(os.MkdirAll(n.folder.Path("ranges"), 0o700), disk.SyncDir(n.folder.Path())); err != nil {
		return err
	}
	files, err := os.ReadDir(n.folder.Path("ranges"))
	if err != nil {
		return err
	}
	var starting errgroup.Group
	for _, file := range files {
		var id uint64
		if _, err := fmt.Sscanf(file.Name(), "%d.db", &id); err != nil || n.rangePath(raftgroup.GroupID(id)) != n.folder.Path("ranges", file.Name()) {
			continue
		}
		r := ring.Group(n.Layout(), id)
		if r == nil {
			r = &peerpb.Range{Id: id}
		}
		starting.Go(func() error { return n.startStored(r) })
	}
	return starting.Wait()
}

// startStored finishes a removal that a crash cut short. The log is gone by then, and a file that still names this
// node as a voter that its group cannot do without would pass for a damaged last replica.
func (n *Node) startStored(r *peerpb.Range) error {
	err := n.startListed(r)
	if errors.Is(err, raftgroup.ErrDamaged) && !n.startedBlank && len(r.Replicas) > 0 && !ring.Holds(r, string(n.self)) {
		return replica.RemoveFiles(n.rangePath(raftgroup.GroupID(r.Id)))
	}
	return err
}

// startMissingReplicas starts those that the layout asks of this node. A range that is still part of another one
// here waits for that one to split: its half may be the only copy that is left.
func (n *Node) startMissingReplicas() error {
	var missing []*peerpb.Range
	for _, r := range n.Layout().Ranges {
		if ring.Holds(r, string(n.self)) && n.replicas.get(raftgroup.GroupID(r.Id)) == nil && !n.overlapsReplica(ring.Span(r)) {
			missing = append(missing, r)
		}
	}
	var starting errgroup.Group
	for _, r := range missing {
		starting.Go(func() error { return n.startListed(r) })
	}
	return starting.Wait()
}

func (n *Node) overlapsReplica(span token.Span) bool {
	for _, r := range n.replicas.all() {
		if held := r.Descriptor().Span; r.Group().Applied() > 0 && held.Start < span.End && span.Start < held.End {
			return true
		}
	}
	return false
}

// shedReplicas removes the replicas that have left their groups.
//  1. A leader promotes only a learner that the layout lists, and a node leaves the list only by a committed removal.
//     So one that the latest layout does not list has no vote. An older layout proves nothing.
//  2. The term and vote are kept. If the node is added again, it rebuilds before it votes.
func (n *Node) shedReplicas(ctx context.Context) {
	for ; ctx.Err() == nil; pause.For(ctx, retryEvery) {
		if len(n.strayReplicas()) > 0 && n.refreshMetadata(ctx) == nil {
			if err := n.removeReplicas(n.strayReplicas()); err != nil && ctx.Err() == nil {
				n.fail(fmt.Errorf("cannot remove a replica: %w", err))
			}
		}
	}
}

func (n *Node) strayReplicas() replicaMap {
	strays := replicaMap{}
	for _, r := range n.Layout().Ranges {
		if local := n.replicas.get(raftgroup.GroupID(r.Id)); local != nil && !ring.Holds(r, string(n.self)) {
			strays[raftgroup.GroupID(r.Id)] = local
		}
	}
	return strays
}

func (n *Node) removeReplicas(strays replicaMap) error {
	for id, r := range strays {
		if err := r.Group().Destroy(); err != nil {
			return err
		}
		n.replicas.change(func(replicas replicaMap) { delete(replicas, id) })
		n.workers.Go(func() { // closing waits for readers, and a backup reads for minutes
			if err := r.Remove(); err != nil {
				n.fail(fmt.Errorf("cannot remove a replica: %w", err))
				return
			}
			n.replicas.release(id)
			n.relayout.Notify()
			n.config.Logger.Info("removed a replica that has moved to another node", "range", id)
		})
	}
	return nil
}
