package node

import (
	"context"
	"maps"
	"sync"
	"time"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
)

// A restart is over sooner, and changes no plan.
const downAfter = 5 * time.Second

// absences has the time since which each member has been out of reach, on the clock that stands still with the process.
type absences map[string]time.Duration

// balance plans the moves while this node leads the metadata group. Every node times absences all along, so that a
// change of leader does not put off a rebuild.
func (n *Node) balance(ctx context.Context) {
	var (
		absent  absences
		cutting sync.Map
		planned *peerpb.Layout
		assumed map[string]ring.Health
	)
	for pause.Until(ctx, retryEvery, n.balancing) {
		layout := n.Layout()
		if absent = n.timeAbsences(layout, absent); n.metaGroup.LeadingTerm() == 0 {
			continue
		}
		n.cutAtTokens(ctx, layout, &cutting)
		health := n.healthOf(absent)
		if layout == planned && maps.Equal(health, assumed) {
			continue
		}
		n.logDeaths(layout, assumed, health)
		plan := func(next *peerpb.Layout) error {
			ring.Place(next, health)
			ring.Advance(next, health)
			return nil
		}
		if err := n.changeLayoutIfNeeded(ctx, plan); err == nil {
			planned, assumed = layout, health
		}
	}
}

// cutAtTokens starts to split ranges at the tokens of joining members. cutting has those for which it already has.
func (n *Node) cutAtTokens(ctx context.Context, layout *peerpb.Layout, cutting *sync.Map) {
	for _, t := range ring.UncutTokens(layout) {
		if _, busy := cutting.LoadOrStore(t, true); busy {
			continue
		}
		n.workers.Go(func() {
			defer cutting.Delete(t)
			if err := n.splitAt(ctx, t); err != nil && ctx.Err() == nil {
				n.config.Logger.Warn("cannot split a range at a new node's token; trying again", "token", t, "error", err)
				pause.For(ctx, retryEvery)
			}
		})
	}
}

func (n *Node) timeAbsences(layout *peerpb.Layout, earlier absences) absences {
	absent := absences{}
	for _, member := range layout.Members {
		if n.reachable(member.Id) {
			continue
		}
		since, known := earlier[member.Id]
		if !known {
			since = n.host.Uptime()
		}
		absent[member.Id] = since
	}
	return absent
}

func (n *Node) healthOf(absent absences) map[string]ring.Health {
	health := map[string]ring.Health{}
	for node, since := range absent {
		switch away := n.host.Uptime() - since; {
		case n.config.RebuildAfter > 0 && away >= n.config.RebuildAfter:
			health[node] = ring.Dead
		case away >= downAfter:
			health[node] = ring.Down
		}
	}
	return health
}

func (n *Node) logDeaths(layout *peerpb.Layout, before, after map[string]ring.Health) {
	for _, member := range layout.Members {
		if after[member.Id] == ring.Dead && before[member.Id] != ring.Dead {
			n.config.Logger.Warn("a node has stayed down; rebuilding its replicas where other nodes can take them",
				"node", member.Id, "name", member.Name, "after", n.config.RebuildAfter)
		}
	}
}
