package node

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const (
	balancePoll = 100 * time.Millisecond
	// A restart is over sooner, and changes no plan.
	downAfter = 5 * time.Second
)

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
	for delay := balancePoll; pause.For(ctx, delay); {
		layout := n.Layout()
		absent = n.timeAbsences(layout, absent)
		if delay = retryEvery; n.metaGroup.LeadingTerm() == 0 {
			continue
		}
		delay = 2 * balancePoll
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
			planned, assumed, delay = layout, health, balancePoll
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
			if err := n.SplitAt(ctx, t); err != nil && ctx.Err() == nil {
				n.config.Logger.Warn("cannot split a range at a new node's token; trying again", "token", t, "error", err)
				pause.For(ctx, retryEvery)
			}
		})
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

// throttle limits all of a node's outgoing snapshots together. It is nil for no limit.
func throttle(mibPerSecond uint32) func(context.Context, int) error {
	if mibPerSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(mibPerSecond)*(1<<20), raftgroup.SnapshotPieceBytes).WaitN
}
