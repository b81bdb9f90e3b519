package node

import (
	"context"
	"time"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
	"flotilla/frontend/cluster"
	"flotilla/node/capture"
)

const clearShelfEvery = time.Minute

// Captures returns what reads whole tables.
func (n *Node) Captures() cluster.Captures {
	return &capture.Capturer{
		Leader: n.Leader, Dial: n.directory.Conn, Now: n.host.Now, Reachable: n.host.Reachable,
		Latest: func(ctx context.Context) (*peerpb.Layout, *schema.Catalog, error) {
			err := n.refreshMetadata(ctx)
			return n.Layout(), n.Schema(), err
		},
	}
}

// clearShelf takes from the catalog the dropped tables whose time is up. The ranges then remove their rows.
func (n *Node) clearShelf(ctx context.Context) {
	expire := func(catalog *schema.Catalog) (*schema.Catalog, error) {
		return shelf.Discard(catalog, shelf.Expired(catalog, n.host.Now()))
	}
	for pause.For(ctx, clearShelfEvery) {
		if n.metaGroup.Leader() == n.self && len(shelf.Expired(n.Schema(), n.host.Now())) > 0 {
			_ = n.ChangeSchema(ctx, expire) // the next round tries again
		}
	}
}
