package node

import (
	"context"
	"sync"
	"time"

	"flotilla/api/peerpb"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
	"flotilla/node/meta"
	"flotilla/raftgroup"
)

const (
	// How long a schema change waits for the metadata group to have a leader, while a majority is in reach.
	metadataTimeout = 8 * time.Second
	// How long it waits for a peer to have the change, or for a majority to come back.
	peerTimeout   = 1500 * time.Millisecond
	metadataRetry = 10 * time.Millisecond
)

// Schema implements cluster.Catalog.
func (n *Node) Schema() *schema.Catalog { return n.metadata.Schema() }

// KnowsSchema is false while Schema may lack what this node once had, such as the roles that close its doors.
func (n *Node) KnowsSchema() bool { return !n.startedBlank || n.metaGroup.CaughtUp() }

// WatchSchema implements cluster.Catalog.
func (n *Node) WatchSchema(changed func(before, after *schema.Catalog)) {
	n.metadata.WatchSchema(changed)
}

// ChangeSchema implements cluster.Catalog.
func (n *Node) ChangeSchema(ctx context.Context, change func(*schema.Catalog) (*schema.Catalog, error)) error {
	before, after, err := n.commitSchema(ctx, change)
	if err != nil {
		return err
	}
	// Even with nothing to commit: IF NOT EXISTS may have lost to a change that is still spreading.
	n.awaitPeers(ctx, after.Version)
	err = n.AwaitTables(after.Version)
	n.awaitNewViews(ctx, before, after)
	if err == nil || !dropsRows(before, after) {
		return nil // a range that lags installs the change before it serves the table
	}
	return &cqlerr.Error{
		Code: cqlerr.WriteTimeout, Consistency: uint16(partition.Quorum), Required: 2, WriteType: partition.Simple.String(),
		Message: "the change is committed, and will complete when every range has a majority: " + err.Error(),
	}
}

func dropsRows(before, after *schema.Catalog) bool {
	for _, table := range before.Tables() {
		if after.TableByID(table.ID) == nil {
			return true
		}
	}
	return false
}

// commitSchema is a compare-and-set on the catalog's version, repeated until it wins.
func (n *Node) commitSchema(ctx context.Context, change func(*schema.Catalog) (*schema.Catalog, error),
) (before, after *schema.Catalog, err error) {
	select {
	case n.changing <- struct{}{}:
		defer func() { <-n.changing }()
	case <-ctx.Done():
		return nil, nil, cqlerr.New(cqlerr.Overloaded, "too many schema changes are waiting, and this one was not applied")
	}
	for {
		if err := n.refreshMetadata(ctx); err != nil {
			return nil, nil, err
		}
		before = n.Schema()
		if after, err = change(before); after == nil || err != nil {
			return before, before, err
		}
		if after, err = shelf.Keep(before, after, n.host.Now()); err != nil {
			return nil, nil, err
		}
		command, err := meta.NewChange(before, after)
		if err != nil {
			return nil, nil, err
		}
		if committed, err := n.commitMetadata(command); committed || err != nil {
			return before, after, err
		}
	}
}

// refreshMetadata returns once this node has every change that was committed before the call.
func (n *Node) refreshMetadata(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	confirmed := make(chan error, 1)
	for began := time.Now(); ctx.Err() == nil && (time.Since(began) < peerTimeout || n.ReachesMetadata()); {
		if n.metaGroup.ReadIndex(func(err error) { confirmed <- err }); <-confirmed == nil {
			return nil
		}
		time.Sleep(metadataRetry)
	}
	majority := int32(len(n.Layout().Metadata.Replicas)/2 + 1)
	return &cqlerr.Error{
		Code: cqlerr.Unavailable, Consistency: uint16(partition.Quorum), Required: majority, Received: majority - 1,
		Message: "the schema and the members cannot change while no majority of the nodes answers",
	}
}

// awaitPeers waits for each reachable node to have a version. One that misses it gets it from the log.
func (n *Node) awaitPeers(ctx context.Context, version schema.Version) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	request := &peerpb.AwaitSchemaRequest{Version: uint64(version)}
	var wg sync.WaitGroup
	for _, member := range n.Layout().Members {
		wg.Go(func() {
			if id := raftgroup.NodeID(member.Id); id == n.self {
				_ = n.awaitSchema(ctx, version)
			} else if peer := n.peer(id); peer != nil {
				_, _ = peer.AwaitSchema(ctx, request)
			}
		})
	}
	wg.Wait()
}

func (n *Node) awaitSchema(ctx context.Context, version schema.Version) error {
	if n.Schema().Version >= version {
		return nil
	}
	return n.refreshMetadata(ctx)
}
