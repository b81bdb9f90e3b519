// Package node is one member of a cluster. It forms or joins the cluster, runs this node's replicas of the metadata
// group and of the ranges, and implements what package cluster asks for on the frontend's behalf. It knows
// partition operations, and nothing of statements or clients.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"flotilla/api/gather"
	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/node/capture"
	"flotilla/node/coordinator"
	"flotilla/node/folder"
	"flotilla/node/formation"
	"flotilla/node/link"
	"flotilla/node/meta"
	"flotilla/node/peers"
	"flotilla/node/ring"
	"flotilla/raftgroup"
	"flotilla/storage"
)

const (
	// Work that failed, and peers that went missing, are tried again this often.
	retryEvery = time.Second
	// Whoever waits for replicas to move looks this often.
	progressPoll = 100 * time.Millisecond
)

// Node is a running member.
type Node struct {
	*coordinator.Coordinator

	config    Config
	self      raftgroup.NodeID
	folder    *folder.Folder
	directory *peers.Directory
	formation *formation.Formation
	server    *grpc.Server
	host      *raftgroup.Host
	store     *storage.Store
	logSyncs  prometheus.Histogram
	activity  atomic.Pointer[func() []byte]

	// These are set by the time that open is closed.
	open      chan struct{}
	metadata  *meta.State
	metaGroup *raftgroup.Group
	// startedBlank says that the metadata was new, lost or damaged at the start.
	startedBlank bool
	replicas     *replicaSet
	routed       routed // belongs to followLayout

	// changing lets one local schema change run at a time, as two would only race each other.
	changing chan struct{}
	members  memberWatchers
	// compacting is held while an operator's request is served, as two would undo each other's merges.
	compacting sync.Mutex
	drain      drainState
	// These wake tend, followLayout, steer and balance.
	tending, relayout, steering, balancing gather.Signal

	// left is closed at the end of a decommission.
	left    chan struct{}
	failure chan error
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start joins the cluster through the peer port's listener and starts this node's replicas. For a new
// cluster it waits, until ctx ends, for the other nodes.
func Start(ctx context.Context, config Config, data *folder.Folder, listener net.Listener) (*Node, error) {
	n := &Node{
		config:    config,
		self:      raftgroup.NodeID(data.Identity().NodeId),
		folder:    data,
		directory: peers.NewDirectory(data.Identity().NodeId, config.Faults.DialPeer),
		logSyncs:  newLogSyncs(),
		open:      make(chan struct{}),
		replicas:  newReplicaSet(),
		changing:  make(chan struct{}, 1),
		balancing: gather.NewSignal(),
		tending:   gather.NewSignal(),
		relayout:  gather.NewSignal(),
		steering:  gather.NewSignal(),
		left:      make(chan struct{}),
		failure:   make(chan error, 1),
	}
	if config.PeerTLS != nil {
		n.directory.Secure(config.PeerTLS, config.Logger)
	}
	stored := meta.StoredLayout(data.Path("metadata"), data.Identity().Genesis)
	// This comes before any log is opened, as a newer one could pass for a damaged one.
	if err := ring.CheckFormat(stored, Format); err != nil {
		return nil, err
	}
	if stored != nil {
		n.directory.SetLayout(stored)
	}
	var err error
	n.host, err = raftgroup.Open(raftgroup.Config{
		Dir: data.RaftDir(), ID: n.self, Logger: config.Logger, LogBytes: config.LogBytes,
		Dial: n.directory.Conn, PeerOf: peers.Caller, OnReachable: n.reachabilityChanged,
		OnLogSync: func(took time.Duration) { n.logSyncs.Observe(took.Seconds()) },
		Clock:     config.Faults.Clock, Hooks: config.Faults.Raft, Alone: hasSoleReplicas(stored), Throttle: throttle(config.TransferMiB),
	})
	if err != nil {
		return nil, err
	}
	n.store = storage.NewStore(storage.Options{MemoryBytes: config.BufferBytes, CrashPoint: config.Faults.Raft.CrashPoint})
	running, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.workers.Go(func() { n.watchDisk(running) })
	n.servePeers(listener)
	if err := n.join(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	close(n.open)
	for _, work := range []func(context.Context){
		n.Run,
		n.tend,
		n.findMissingPeers,
		n.followLayout,
		n.steer,
		n.shedReplicas,
		n.clearShelf,
		n.balance,
		n.keepMembership,
		n.watchViewBuilds,
		n.splitLargeRanges,
	} {
		n.workers.Go(func() { work(running) })
	}
	if err := n.awaitMetadata(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) servePeers(listener net.Listener) {
	n.formation = formation.New(&peerpb.Greeting{
		ClusterName: n.config.ClusterName, Datacenter: n.config.Datacenter, Rack: n.config.Rack,
		PeerAddress: n.config.PeerAddress.String(), CqlAddress: n.config.CQLAddress.String(), Join: n.config.Join,
		GrpcAddress: n.config.GRPCAddress.String(), Name: n.config.Name, Format: Format,
	}, n.folder, n.directory, n.admit, n.config.Logger)
	n.server = n.directory.NewServer(n.open)
	n.host.Register(n.server)
	peerpb.RegisterMembershipServiceServer(n.server, n.formation)
	peerpb.RegisterPartitionServiceServer(n.server, &link.Service{Server: dispatcher{n}})
	peerpb.RegisterSplitServiceServer(n.server, splitService{node: n})
	peerpb.RegisterNodeServiceServer(n.server, nodeService{node: n})
	peerpb.RegisterCaptureServiceServer(n.server, capture.Service{Replica: n.replicas.get})
	n.workers.Go(func() {
		if err := n.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			n.fail(fmt.Errorf("the peer port: %w", err))
		}
	})
}

func (n *Node) join(ctx context.Context) error {
	genesis, err := n.formation.Join(ctx)
	if err != nil {
		return err
	}
	if err := n.startMetadata(genesis); err != nil {
		return err
	}
	n.Coordinator = coordinator.New(coordinator.Config{
		Self: n.self, Network: n.host, Dial: n.directory.Conn, Metadata: meta.Replica{Group: n.metaGroup}, Schema: n.metadata.Schema,
	})
	n.route()
	if err := n.startStoredReplicas(); err != nil {
		return err
	}
	if err := n.startMissingReplicas(); err != nil {
		return err
	}
	n.route()
	return nil
}

func (n *Node) startMetadata(genesis *peerpb.Layout) error {
	metadata, damaged, err := meta.Open(n.folder.Path("metadata"), genesis)
	if err != nil {
		return err
	}
	if damaged {
		if err := n.reportDamagedMetadata(n.directory.Layout()); err != nil {
			return err
		}
	}
	n.metadata = metadata
	n.startedBlank = len(metadata.Durable()) == 0
	n.followMembers(metadata.Layout())
	metadata.WatchSchema(func(_, _ *schema.Catalog) { n.tending.Notify() })
	metadata.WatchLayout(n.relayout.Notify)
	n.metaGroup, err = n.host.Start(coordinator.MetadataGroup, metadata, raftgroup.GroupConfig{
		Voters: nodeIDs(n.foundedHere(ring.MetadataID).GetReplicas()), Preferred: raftgroup.NodeID(n.Layout().Metadata.Target[0]),
		OwnLog: true, Rebuild: damaged, OnLeader: func(raftgroup.NodeID) { n.relayout.Notify() },
	})
	return err
}

func (n *Node) tend(ctx context.Context) {
	for pause.Until(ctx, retryEvery, n.tending) {
		for _, r := range n.replicas.all() {
			r.Tend(n.Schema())
		}
		if err := n.metadata.Tend(); err != nil {
			n.fail(fmt.Errorf("cannot store the metadata: %w", err))
		}
	}
}

func (n *Node) fail(err error) {
	select {
	case n.failure <- err:
	default:
	}
}

// Failure delivers an error after which the node must be restarted.
func (n *Node) Failure() <-chan error { return n.failure }

// Close stops the node. It flushes nothing: what was acknowledged is in the log.
func (n *Node) Close() error {
	errs := []error{n.disconnect()}
	n.workers.Wait()
	for _, r := range n.replicas.all() {
		errs = append(errs, r.Close())
	}
	n.store.Close()
	return errors.Join(append(errs, n.directory.Close())...)
}

// disconnect ends the node's part in the cluster. It may be called again.
func (n *Node) disconnect() error {
	n.stop()
	defer n.server.Stop()
	return n.host.Close()
}
