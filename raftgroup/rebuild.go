package raftgroup

import (
	"fmt"
	"time"

	"flotilla/api/pause"
	"flotilla/api/raftpb"
)

const (
	catchUpRetryDelay = 20 * time.Millisecond
	// After this long the target is asked for again, as a deposed leader's last entry may never commit.
	catchUpTicks = 40
)

var errNoPeers = fmt.Errorf("%w, and has too few peers to be rebuilt: restore the data folder from a backup", ErrDamaged)

// CaughtUp tells whether the replica has caught up with a leader since it started, or since Rebuild.
func (g *Group) CaughtUp() bool { return g.caughtUp.Load() }

// Rebuild gives up a damaged state machine's contents and the log, and keeps the term and vote. The replica then
// serves nothing, and neither votes nor campaigns, until a leader has caught it up from a snapshot. It waits for
// Apply to return, so a state machine calls it on a new goroutine. It gets ErrDamaged, and
// changes nothing, if the other voters are too few to elect that leader.
func (g *Group) Rebuild() error {
	return g.withoutInstance(func() error { return g.beginRebuild(nil) })
}

// beginRebuild drops the log. keep is the state machine's position if its contents are sound, and otherwise nil.
func (g *Group) beginRebuild(keep Position) error {
	if m := g.members.Load(); m.selfVotes && len(m.voters) < m.quorum {
		return errNoPeers
	}
	g.caughtUp.Store(false)
	err := g.votes.update(func(state *raftpb.ReplicaState) { state.Rebuilding, state.NeedsSnapshot = true, len(keep) == 0 })
	if err != nil {
		return err
	}
	g.logger.Warn("rebuilding this replica from its peers", "from_index", keep.Index())
	g.resetTo(keep)
	return nil
}

// catchUp waits until all that the leader now holds is applied here. The leader's commit index would not do for a
// replica that is rebuilding: the leader may yet commit entries on acknowledgements given before the loss.
func (in *instance) catchUp(known *leadership) {
	g := in.group
	reply := known.peer.ask(in.ctx, g.request(raftpb.Kind_KIND_LAST_INDEX, known.term))
	if !reply.Ok {
		pause.Until(in.ctx, catchUpRetryDelay, known.changed)
		return
	}
	reached := make(chan bool, 1)
	g.awaitApplied(reply.Index, catchUpTicks, func(ok bool) { reached <- ok })
	select {
	case ok := <-reached:
		if ok {
			g.finishCatchUp()
		}
	case <-known.changed:
	case <-in.ctx.Done():
	}
}

func (g *Group) finishCatchUp() {
	if g.votes.rebuilding() {
		g.log.Sync()
		mustStore(g.votes.update(func(state *raftpb.ReplicaState) { state.Rebuilding = false }))
		g.logger.Info("this replica is rebuilt", "index", g.Applied())
	}
	g.caughtUp.Store(true)
}
