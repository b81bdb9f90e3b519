package raftgroup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"flotilla/api/raftpb"
)

// Group is this node's replica of a group.
//  1. The log's base is at or below the state machine's durable position, and the log holds the applied one.
//  2. Log and state machine are replaced only while there is no instance.
type Group struct {
	host     *Host
	id       GroupID
	logger   *slog.Logger
	machine  StateMachine
	onLeader func(NodeID)
	log      entryLog
	ownLog   *boltLog // nil in the shared log
	votes    *voteStore

	ctx    context.Context
	cancel context.CancelFunc
	// lifeMu is held to start or stop an instance, and to flush. stopped is guarded by it.
	lifeMu  sync.Mutex
	stopped bool
	// position is that of the last applied entry. It belongs to the instance while there is one.
	position Position

	instance   atomic.Pointer[instance]
	leaderMu   sync.Mutex // orders changes of leadership and reign
	leadership atomic.Pointer[leadership]
	reign      atomic.Pointer[reign] // set while this replica leads
	members    atomic.Pointer[members]
	configured atomic.Pointer[Configuration]
	preferred  atomic.Pointer[NodeID]
	heard      atomic.Int64 // tick at which the leader was last heard
	roundTrip  atomic.Int64 // of the last probe answered, as a time.Duration
	caughtUp   atomic.Bool
	applied    appliedIndex
	reads      reader
}

func startGroup(h *Host, id GroupID, machine StateMachine, config GroupConfig) (g *Group, err error) {
	g = &Group{host: h, id: id, logger: h.logger.With("group", id), machine: machine, onLeader: config.OnLeader}
	g.leadership.Store(&leadership{changed: make(chan struct{})})
	g.SetPreferred(config.Preferred)
	if g.votes, err = loadVotes(h.votes, id); err != nil {
		return nil, err
	}
	if config.OwnLog {
		if g.ownLog, err = openBoltLog(filepath.Join(h.config.Dir, fmt.Sprintf("group-%d.db", id)), g.logger); err != nil {
			return nil, err
		}
		g.log = g.ownLog
	} else {
		g.log = h.log.Group(uint64(id))
	}
	g.ctx, g.cancel = context.WithCancel(h.ctx)
	g.reads.init(g)
	if err = g.recover(config); err == nil {
		err = g.startInstance()
	}
	if err != nil {
		g.cancel()
		return nil, errors.Join(err, g.closeOwnLog())
	}
	g.reads.running.Go(g.reads.run)
	return g, nil
}

// recover makes the vote record, the log and the state machine agree.
func (g *Group) recover(config GroupConfig) error {
	position := g.machine.Durable()
	if err := position.check(); err != nil {
		return err
	}
	if g.votes.state.Load() == nil {
		if _, last := g.log.Bounds(); len(position) > 0 || last > originIndex {
			return errVotesLost
		}
		if err := g.create(config.Voters); err != nil {
			return err
		}
	}
	state := g.votes.state.Load()
	// Only its founding state tells the owner that a replica is a founder, and the log does not lead back to that.
	lostOrigin := len(position) == 0 && len(state.Origin) > 0 && len(config.Voters) == 0
	if len(position) == 0 {
		position = state.Origin
	}
	g.setMembers(position.configuration())

	base, _ := g.log.Bounds()
	switch {
	case config.Rebuild || lostOrigin || state.NeedsSnapshot || base > position.Index():
		return g.beginRebuild(nil)
	case !g.log.Exists():
		return g.beginRebuild(position)
	case !holds(g.log, position):
		// A crash came between an install and the log's reset, or a flush outran the sync of committed entries.
		g.resetTo(position)
	default:
		g.setPosition(position)
	}
	return nil
}

// create writes the log before the vote record, because a record with no log means that the log was lost.
func (g *Group) create(voters []NodeID) error {
	var origin Position
	if len(voters) > 0 {
		origin = originOf(voters)
	}
	g.resetTo(origin)
	return g.votes.update(func(state *raftpb.ReplicaState) { state.Term, state.Origin = originTerm, origin })
}

func (g *Group) setPosition(position Position) {
	g.position = position
	g.configured.Store(position.Configuration())
	g.applied.set(position.Index())
}

func (g *Group) resetTo(position Position) {
	g.log.Reset(position.Index(), position.term())
	g.log.Sync()
	g.setPosition(position)
}

// withoutInstance runs change between one instance of the library and the next.
func (g *Group) withoutInstance(change func() error) error {
	g.lifeMu.Lock()
	defer g.lifeMu.Unlock()
	if g.stopped {
		return ErrClosed
	}
	g.stopInstance()
	return errors.Join(change(), g.startInstance())
}

// Applied returns the index of the last entry that the state machine has applied.
func (g *Group) Applied() uint64 { return g.applied.index.Load() }

// Stop ends the replica and keeps its log. The state machine is not called after it returns.
func (g *Group) Stop() {
	if err := g.stop(func() error { return nil }); err != nil && !errors.Is(err, ErrClosed) {
		g.logger.Error("cannot close the group's log", "error", err)
	}
}

// Destroy stops a replica that has left its group, and releases its log. The term and vote are kept, so that the
// node can join the group again.
func (g *Group) Destroy() error {
	return g.stop(func() error {
		err := g.votes.update(func(state *raftpb.ReplicaState) { state.Origin = nil })
		g.log.Drop()
		g.log.Sync()
		return err
	})
}

func (g *Group) stop(cleanUp func() error) error {
	g.cancel()
	g.lifeMu.Lock()
	defer g.lifeMu.Unlock()
	if g.stopped {
		return ErrClosed
	}
	g.stopped = true
	g.stopInstance()
	g.reads.running.Wait()
	g.applied.close()
	err := errors.Join(cleanUp(), g.closeOwnLog())
	g.host.mu.Lock()
	defer g.host.mu.Unlock()
	delete(g.host.groups, g.id)
	return err
}

func (g *Group) closeOwnLog() error {
	if g.ownLog == nil {
		return nil
	}
	return g.ownLog.store.Close()
}
