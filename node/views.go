package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"flotilla/api/pause"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/node/link"
)

const (
	// CREATE MATERIALIZED VIEW waits this long for the build, so that a small table's view is whole when it
	// returns. The Java driver gives up after 2 s.
	viewBuildPatience = time.Second
	viewBuildPoll     = 10 * time.Millisecond
)

func unbuiltViews(catalog *schema.Catalog) []*schema.Table {
	return slices.DeleteFunc(catalog.Tables(), func(t *schema.Table) bool { return !t.IsView() || t.View.Built })
}

// awaitNewViews gives the views that a change has created a moment to be built.
func (n *Node) awaitNewViews(ctx context.Context, before, after *schema.Catalog) {
	created := slices.DeleteFunc(unbuiltViews(after), func(view *schema.Table) bool { return before.TableByID(view.ID) != nil })
	if len(created) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, viewBuildPatience)
	defer cancel()
	for ctx.Err() == nil && !n.markBuilt(ctx, after.Version, created) {
		time.Sleep(viewBuildPoll)
	}
}

// watchViewBuilds has the leader of the metadata record the views whose builds have ended.
func (n *Node) watchViewBuilds(ctx context.Context) {
	var (
		catalog *schema.Catalog
		unbuilt []*schema.Table
	)
	for pause.For(ctx, retryEvery) {
		if latest := n.Schema(); latest != catalog {
			catalog, unbuilt = latest, unbuiltViews(latest)
		}
		if len(unbuilt) > 0 && n.metaGroup.Leader() == n.self {
			n.markBuilt(ctx, catalog.Version, unbuilt)
		}
	}
}

// markBuilt records which of some views, of a catalog version, every range has built. It reports whether all are.
func (n *Node) markBuilt(ctx context.Context, version schema.Version, views []*schema.Table) bool {
	working, err := n.viewWork(ctx, version)
	built := slices.DeleteFunc(slices.Clone(views), func(view *schema.Table) bool { return working[view.ID] })
	if err != nil || len(built) == 0 {
		return false
	}
	_, after, err := n.commitSchema(ctx, func(latest *schema.Catalog) (*schema.Catalog, error) {
		delta := latest.NewDelta()
		for _, view := range built {
			if current := latest.TableByID(view.ID); current != nil && !current.View.Built {
				delta.MarkBuilt(current)
			}
		}
		if delta.IsEmpty() {
			return nil, nil
		}
		return latest.Apply(delta)
	})
	if err != nil {
		return false
	}
	n.awaitPeers(ctx, after.Version)
	return len(built) == len(views)
}

// viewWork asks every range, once it has a catalog version, which views it is still building, and for which
// tables it is still carrying a large delete over to their views.
func (n *Node) viewWork(ctx context.Context, version schema.Version) (working map[schema.TableID]bool, failure error) {
	type answer struct {
		ids []uint64
		err error
	}
	spans := n.Spans(token.Ring)
	answers := make(chan answer, len(spans))
	for _, span := range spans {
		question := link.EncodeNumbers(uint64(version), uint64(span.Start), uint64(span.End))
		n.Deliver(span.End, link.ViewWork, question, func(ids []byte, err error) { answers <- answer{link.DecodeNumbers(ids), err} })
	}
	working = map[schema.TableID]bool{}
	for range spans {
		select {
		case a := <-answers:
			failure = cmp.Or(failure, a.err)
			for _, id := range a.ids {
				working[schema.TableID(id)] = true
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return working, failure
}
