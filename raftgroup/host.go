package raftgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"flotilla/api/disk"
	"flotilla/api/gather"
	"flotilla/raftgroup/sharedlog"
)

const (
	defaultLogBytes = 256 << 20
	segmentsPerLog  = 32
)

// Host runs this node's replicas.
type Host struct {
	config Config
	logger *slog.Logger
	log    *sharedlog.Log
	votes  *raftboltdb.BoltStore
	clock  clock
	counts counts

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// lowOnSpace is from SetDiskFull. someDiskFull, renewed at each tick, covers the peers too.
	lowOnSpace, someDiskFull atomic.Bool

	steppingAside atomic.Bool
	// offersLeft counts down the hand-overs that this tick may begin. Only ticks use it.
	offersLeft int

	ticks         atomic.Int64
	needReclaim   gather.Signal
	snapshotSlots chan struct{}
	// reachability fires when any peer becomes reachable or unreachable.
	reachability event
	// linksMu orders the changes of every peer's link, and their reports.
	linksMu sync.Mutex
	// startMu is held while a group starts.
	startMu sync.Mutex

	mu     sync.RWMutex
	groups map[GroupID]*Group
	peers  map[NodeID]*peer
}

// Open recovers the logs under config.Dir. Groups run once they are started.
func Open(config Config) (*Host, error) {
	config.LogBytes = cmp.Or(config.LogBytes, defaultLogBytes)
	h := &Host{
		config:        config,
		logger:        cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		needReclaim:   gather.NewSignal(),
		snapshotSlots: make(chan struct{}, maxOutgoingSnapshots),
		groups:        map[GroupID]*Group{},
		peers:         map[NodeID]*peer{},
	}
	h.clock.start(config.Clock)
	err := os.MkdirAll(config.Dir, 0o750)
	if err != nil {
		return nil, err
	}
	// This file's lock guards the whole folder, so it comes first.
	if h.votes, err = openBolt(filepath.Join(config.Dir, "votes.db")); errors.Is(err, ErrDamaged) {
		return nil, fmt.Errorf("%w (%w)", errVotesLost, err)
	} else if err != nil {
		return nil, err
	}
	if err = h.emptyStagingDir(); err == nil {
		err = h.openLog()
	}
	if err != nil {
		return nil, errors.Join(err, h.votes.Close())
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.workers.Go(h.beat)
	h.workers.Go(h.reclaim)
	return h, nil
}

// openLog sets a damaged log aside. Each group then finds that it has a vote but no log, and rebuilds.
func (h *Host) openLog() (err error) {
	options := sharedlog.Options{
		Dir:          filepath.Join(h.config.Dir, "log"),
		SegmentBytes: h.config.LogBytes / segmentsPerLog,
		OnSync:       h.config.OnLogSync,
		WrapFile:     h.config.Hooks.WrapLogFile,
	}
	if h.log, err = sharedlog.Open(options); !errors.Is(err, sharedlog.ErrDamaged) {
		return err
	}
	if h.config.Alone {
		return fmt.Errorf("%w; %w", err, errNoPeers)
	}
	aside := options.Dir + ".damaged"
	h.logger.Error("the Raft log is damaged; its replicas will rebuild from their peers", "error", err, "kept", aside)
	if err := errors.Join(os.RemoveAll(aside), os.Rename(options.Dir, aside)); err != nil {
		return err
	}
	if h.log, err = sharedlog.Open(options); disk.IsFull(err) && os.RemoveAll(aside) == nil {
		h.log, err = sharedlog.Open(options)
	}
	if disk.IsFull(err) {
		return fmt.Errorf("the disk has no room for a new Raft log: free some space and start again: %w", err)
	}
	return err
}

// Start runs this node's replica of a group. Apply and OnLeader may be called before it returns.
func (h *Host) Start(id GroupID, machine StateMachine, config GroupConfig) (*Group, error) {
	h.startMu.Lock()
	defer h.startMu.Unlock()
	if h.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if h.group(id) != nil {
		return nil, fmt.Errorf("group %d is already running", id)
	}
	g, err := startGroup(h, id, machine, config)
	if err != nil {
		return nil, fmt.Errorf("starting group %d: %w", id, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.groups[id] = g
	return g, nil
}

func (h *Host) group(id GroupID) *Group {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.groups[id]
}

func (h *Host) allGroups() []*Group {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.AppendSeq(make([]*Group, 0, len(h.groups)), maps.Values(h.groups))
}

func (h *Host) crashPoint(name string) {
	if hook := h.config.Hooks.CrashPoint; hook != nil {
		hook(name)
	}
}

// spawn runs a goroutine that Close waits for, and tells whether the host was still open.
func (h *Host) spawn(work func()) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.ctx.Err() != nil {
		return false
	}
	h.workers.Go(work)
	return true
}

// Close stops every group. No state machine is called after it returns.
func (h *Host) Close() error {
	h.startMu.Lock()
	h.mu.Lock()
	closed := h.ctx.Err() != nil
	h.cancel()
	h.mu.Unlock()
	h.startMu.Unlock()
	if closed {
		return nil
	}
	for _, g := range h.allGroups() {
		g.Stop()
	}
	h.workers.Wait()
	return errors.Join(h.log.Close(), h.votes.Close())
}
