package raftgroup

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// The library's timers cost CPU for each group, and cannot take a hint. They are set never to fire, and
	// beat.go and election.go decide when a leader is lost and who campaigns.
	never = 10 * 365 * 24 * time.Hour
	// An idle leader looks at each follower this often, which wakes a goroutine. Beats bring the commit index, and
	// show a follower that has lost its log, so this is only a backstop.
	idleAppendInterval = time.Minute
	maxAppendEntries   = 16
	// A replica gets one append at a time from its leader, and a few small messages.
	inboxSize = 32
)

// instance is one run of hashicorp/raft for a group. Installing a snapshot or rebuilding takes a new one, because
// the library caches log bounds that it fails to refresh.
type instance struct {
	group   *Group
	raft    *raft.Raft
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	ballots ballots

	// The library answers RPCs in order, so one channel takes all responses, and handlers line up beside it.
	inboxMu   sync.Mutex
	inbox     chan raft.RPC
	responses chan raft.RPCResponse
	handlers  chan func(response any)

	// followMu orders what a follower hands the library with the leader's commit index, as last heard.
	followMu           sync.Mutex
	commitTerm, commit uint64
	// awaited is the highest index that somebody may be waiting to see applied.
	awaited        uint64
	unappliedBytes int
}

func (g *Group) startInstance() (err error) {
	in := &instance{
		group:     g,
		inbox:     make(chan raft.RPC, inboxSize+1),
		responses: make(chan raft.RPCResponse, inboxSize+1),
		handlers:  make(chan func(any), inboxSize),
	}
	in.ctx, in.cancel = context.WithCancel(g.ctx)
	config := &raft.Config{
		ProtocolVersion:          raft.ProtocolVersionMax,
		LocalID:                  raft.ServerID(g.host.config.ID),
		HeartbeatTimeout:         never,
		ElectionTimeout:          never,
		LeaderLeaseTimeout:       never,
		SnapshotInterval:         never,
		SnapshotThreshold:        math.MaxUint64,
		CommitTimeout:            idleAppendInterval,
		MaxAppendEntries:         maxAppendEntries,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
		Logger:                   hclog.NewNullLogger(),
	}
	in.raft, err = raft.NewRaft(config, &applier{group: g}, &logStore{instance: in}, g.votes,
		snapshotStore{g.position}, transport{in})
	if err != nil {
		in.cancel()
		return err
	}
	g.setMembers(in.raft.GetConfiguration().Configuration())
	// A filter runs on the library's own goroutine, so no change is missed or seen late.
	in.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if change, ok := o.Data.(raft.LeaderObservation); ok {
			g.setLeader(in, NodeID(change.LeaderID))
		}
		return false
	}))
	g.instance.Store(in)
	in.workers.Go(in.handleResponses)
	in.workers.Go(in.keepLeader)
	return nil
}

func (g *Group) stopInstance() {
	in := g.instance.Swap(nil)
	if in == nil {
		return
	}
	in.cancel()
	g.setLeader(in, "")
	_ = in.raft.Shutdown().Error() // always nil
	in.workers.Wait()
}

// deliver hands the library an RPC without waiting. handle, if set, gets the response, or nil if there is none.
func (in *instance) deliver(command any, handle func(response any)) {
	in.inboxMu.Lock()
	accepted := in.ctx.Err() == nil && len(in.handlers) < inboxSize
	if accepted {
		in.handlers <- handle
		in.inbox <- raft.RPC{Command: command, RespChan: in.responses}
	}
	in.inboxMu.Unlock()
	if !accepted && handle != nil {
		handle(nil)
	}
}

func (in *instance) handleResponses() {
	for {
		select {
		case response := <-in.responses:
			if handle := <-in.handlers; handle != nil {
				handle(response.Response)
			}
		case <-in.ctx.Done():
			in.inboxMu.Lock()
			close(in.handlers)
			in.inboxMu.Unlock()
			for handle := range in.handlers {
				if handle != nil {
					handle(nil)
				}
			}
			return
		}
	}
}

func headerFrom(id NodeID) raft.RPCHeader {
	name := []byte(id)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: name, Addr: name}
}
