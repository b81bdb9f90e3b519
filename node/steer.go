package node

import (
	"context"
	"sync"
	"time"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const (
	// How often a leader looks whether a new replica has caught up.
	steerPoll = 50 * time.Millisecond
	// A change of membership is one log entry. One that takes longer than this is decided afresh.
	stepTimeout = 3 * time.Second
)

// steer does the leader's part in every group that this node leads: it publishes what the group is, and moves it one
// step at a time to its target. It keeps no state, so the next leader carries on after a crash.
func (n *Node) steer(ctx context.Context) {
	for ctx.Err() == nil {
		delay := retryEvery
		if n.steerOnce(ctx) {
			delay = steerPoll
		}
		pause.Until(ctx, delay, n.steering)
	}
}

// report is what a leader says of its group.
type report struct {
	*peerpb.Range
	children  []*peerpb.ChildRange
	splitting bool
}

func (n *Node) steerOnce(ctx context.Context) (busy bool) {
	var (
		layout = n.Layout()
		news   []report
		steps  sync.WaitGroup
	)
	defer steps.Wait()
	for _, r := range ring.Groups(layout) {
		group := n.group(r.Id)
		if group == nil {
			continue
		}
		switch said := n.report(r.Id, group); {
		case said.Term == 0:
		case !ring.Knows(r, said.Range):
			news = append(news, said)
		case r.Id == ring.MetadataID || !ring.Settled(r) && !said.splitting:
			busy = busy || r.Id != ring.MetadataID || len(r.Replicas) != len(r.Target)
			steps.Go(func() { n.step(ctx, layout, r, group) })
		}
	}
	if len(news) > 0 {
		n.publish(ctx, news)
	}
	return busy || len(news) > 0
}

// report has a term of zero unless this node leads the group. The replicas are read before the span, so that those
// from after a split are never published without it.
func (n *Node) report(id uint64, group *raftgroup.Group) report {
	said := report{Range: &peerpb.Range{Id: id, Term: group.LeadingTerm()}}
	if said.Term == 0 {
		return said
	}
	configuration := group.Configuration()
	said.Replicas, said.Learners, said.ConfigurationIndex = idStrings(configuration.Voters), idStrings(configuration.Nonvoters), configuration.Index
	if r := n.replicas.get(raftgroup.GroupID(id)); r != nil {
		own := r.Descriptor()
		said.Start, said.End, said.Epoch = int64(own.Span.Start), int64(own.Span.End), own.Epoch
		said.children, said.splitting = own.Children, own.Splitting
	}
	return said
}

func nodeIDs(ids []string) []raftgroup.NodeID {
	nodes := make([]raftgroup.NodeID, len(ids))
	for i, id := range ids {
		nodes[i] = raftgroup.NodeID(id)
	}
	return nodes
}

func idStrings(nodes []raftgroup.NodeID) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = string(node)
	}
	return ids
}

func (n *Node) publish(ctx context.Context, news []report) {
	_, err := n.changeLayout(ctx, func(layout *peerpb.Layout) error {
		for _, said := range news {
			ring.Publish(layout, said.Range, said.children)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		n.config.Logger.Warn("cannot publish changed ranges; trying again", "error", err)
	}
}

func (n *Node) step(ctx context.Context, layout *peerpb.Layout, r *peerpb.Range, group *raftgroup.Group) {
	leader := ring.Leader{
		ID:      string(n.self),
		KeepsUp: func(node string) bool { return group.KeepsUp(raftgroup.NodeID(node)) },
	}
	if r.Id == ring.MetadataID {
		leader.Observers = ring.IDs(layout.Members)
	}
	action, node := ring.NextStep(r, leader)
	if action == ring.Wait {
		return
	}
	take := map[ring.Action]func(context.Context, raftgroup.NodeID) error{
		ring.AddLearner: group.AddNonvoter, ring.Promote: group.Promote, ring.Demote: group.Demote,
		ring.Remove: group.Remove, ring.HandOver: group.TransferLeadership,
	}[action]
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := take(ctx, raftgroup.NodeID(node)); err != nil {
		n.config.Logger.Info("a group did not change; trying again", "group", r.Id, "step", action, "node", node, "error", err)
		return
	}
	n.config.Logger.Info("changed a group", "group", r.Id, "step", action, "node", node)
	n.steering.Notify()
}
