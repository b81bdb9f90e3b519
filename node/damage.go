package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"flotilla/api/peerpb"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const reportWaitingEvery = 5 * time.Second

// hasSoleReplicas tells whether a cluster is too small to rebuild anything. layout is nil before it has formed.
func hasSoleReplicas(layout *peerpb.Layout) bool {
	return layout != nil && len(layout.Members) < ring.MaxReplicas
}

// isSoleReplica tells whether no other node could rebuild a range. r is nil if the layout has yet to list it.
func isSoleReplica(r *peerpb.Range, node raftgroup.NodeID) bool {
	return slices.Equal(r.GetReplicas(), []string{string(node)})
}

// reportDamagedMetadata returns an error if the file cannot be rebuilt. It must then be left as it is.
func (n *Node) reportDamagedMetadata(layout *peerpb.Layout) error {
	if hasSoleReplicas(layout) {
		return fmt.Errorf("%s is damaged, and the cluster has too few nodes to rebuild it: restore the data folder from a backup",
			n.folder.Path("metadata"))
	}
	n.config.Logger.Error("the metadata file is damaged; rebuilding it from the other nodes")
	return nil
}

// awaitMetadata holds back a node that has lost its metadata or has just joined, as it would tell clients that no table or role exists.
func (n *Node) awaitMetadata(ctx context.Context) error {
	awaited := func() bool { return n.metaGroup.Applied() == 0 || n.metaGroup.Status().Rebuilding }
	for reported := time.Now(); len(n.metadata.Durable()) == 0 && awaited(); time.Sleep(metadataRetry) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := n.formation.CheckStanding(); err != nil {
			return err
		}
		if time.Since(reported) > reportWaitingEvery {
			reported = time.Now()
			n.config.Logger.Warn("waiting for the other nodes to send the metadata")
		}
	}
	return nil
}
