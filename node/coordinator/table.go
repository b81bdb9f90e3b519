package coordinator

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/node/link"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// table is the routes and links for one layout. It is replaced, never changed.
type table struct {
	ring     ring.Ring
	routes   []*route // in ring order
	metadata *route
	byGroup  map[raftgroup.GroupID]*route
	links    map[raftgroup.NodeID]*link.Link
}

// SetLayout makes requests, those under way too, follow a layout and this node's replicas of its ranges.
func (c *Coordinator) SetLayout(layout *peerpb.Layout, local map[raftgroup.GroupID]Replica) {
	c.routing.Lock()
	defer c.routing.Unlock()
	c.layout, c.local = layout, local
	c.route()
}

// route replaces the table. The caller holds routing.
func (c *Coordinator) route() {
	old, layout, local, ranges := c.table.Load(), c.layout, c.local, c.rangesWithSplits()
	next := &table{ring: ring.New(ranges), byGroup: map[raftgroup.GroupID]*route{}, links: map[raftgroup.NodeID]*link.Link{}}
	for _, member := range layout.Members {
		if id := raftgroup.NodeID(member.Id); id != c.config.Self {
			if next.links[id] = old.links[id]; next.links[id] == nil {
				next.links[id] = new(link.Link)
			}
		}
	}
	next.metadata = next.add(layout.Metadata, c.config.Metadata, old)
	for _, r := range ranges {
		var replica Replica
		// A learner may hold nothing yet, and a removed replica hears of no leader.
		if slices.Contains(r.Replicas, string(c.config.Self)) {
			replica = local[raftgroup.GroupID(r.Id)]
		}
		next.routes = append(next.routes, next.add(r, replica, old))
	}
	c.table.Store(next)
	c.relink.Notify()
}

func (t *table) add(r *peerpb.Range, local Replica, old *table) *route {
	added := &route{table: t, group: raftgroup.GroupID(r.Id), span: ring.Span(r), local: local}
	for _, id := range slices.Concat(r.Replicas, r.Learners) {
		added.candidates = append(added.candidates, raftgroup.NodeID(id))
	}
	added.replicas = added.candidates[:len(r.Replicas)]
	if earlier := old.byGroup[added.group]; earlier != nil {
		added.guess.Store(int32(max(slices.Index(added.candidates, earlier.candidates[earlier.guess.Load()]), 0)))
	}
	t.byGroup[added.group] = added
	return added
}

func (t *table) routeOf(at token.Token) *route { return t.routes[t.ring.Find(at)] }

// current returns this table's route to the group of an earlier table's.
func (t *table) current(earlier *route) *route {
	if r := t.byGroup[earlier.group]; r != nil {
		return r
	}
	return earlier
}

// send passes a call to another node. A local replica may name a leader before the layout lists that node, and the
// layout may list this node before its replica has started.
func (t *table) send(node raftgroup.NodeID, call link.Call, to link.Replier) {
	if l := t.links[node]; l != nil {
		l.Serve(call, to)
	} else {
		to.Reply(call.ID, link.Redirect, nil)
	}
}

// keepLinks runs the links of the current table, until ctx ends.
func (c *Coordinator) keepLinks(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	running := map[*link.Link]context.CancelFunc{}
	for ctx.Err() == nil {
		earlier := running
		running = map[*link.Link]context.CancelFunc{}
		for peer, l := range c.table.Load().links {
			if running[l] = earlier[l]; running[l] == nil {
				linked, unlink := context.WithCancel(ctx)
				running[l] = unlink
				dial := func() (grpc.ClientConnInterface, error) { return c.config.Dial(peer) }
				wg.Go(func() { l.Run(linked, dial, c, func() { c.abandon(peer) }) })
			}
			delete(earlier, l)
		}
		for _, unlink := range earlier {
			unlink()
		}
		select {
		case <-c.relink:
		case <-ctx.Done():
		}
	}
}
