// Package coordinator takes a read or a write to the replica that should serve it, as its consistency level
// asks, and retries until it has an answer or its time is up. A leader change is a pause, not an error.
//
// Nothing here blocks or has a goroutine or timer of its own for each request: attempts wait in one table,
// replies complete them, and one sweeper retries and expires them.
package coordinator

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"flotilla/api/gather"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/node/link"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// Network is what the coordinator knows of other nodes. A *raftgroup.Host is one.
type Network interface {
	Reachable(raftgroup.NodeID) bool
	Now() time.Time
}

// Replica is a group's replica on this node.
type Replica interface {
	link.Server
	Leader() raftgroup.NodeID
}

// Config describes a Coordinator.
type Config struct {
	Self    raftgroup.NodeID
	Network Network
	Dial    func(raftgroup.NodeID) (grpc.ClientConnInterface, error)
	// Metadata is this node's replica of the metadata group.
	Metadata Replica
	// Schema returns this node's catalog.
	Schema func() *schema.Catalog
}

// MetadataGroup is the id of the group that holds the layout and the schema.
const MetadataGroup raftgroup.GroupID = ring.MetadataID

// Coordinator implements cluster.Partitions.
type Coordinator struct {
	config  Config
	table   atomic.Pointer[table]
	relink  gather.Signal
	pending pending
	post    post
	started time.Time

	// routing guards what the table is made from.
	routing sync.Mutex
	layout  *peerpb.Layout
	local   map[raftgroup.GroupID]Replica
	splits  []split

	// A request id is this prefix and a count.
	idPrefix [8]byte
	idCount  atomic.Uint64
}

// New returns a coordinator, which needs a call of SetLayout and makes progress only while Run runs.
func New(config Config) *Coordinator {
	c := &Coordinator{
		config:  config,
		relink:  gather.NewSignal(),
		pending: pending{wake: make(chan struct{}, 1)},
		started: time.Now(),
	}
	rand.Read(c.idPrefix[:])
	c.table.Store(new(table))
	return c
}

// Run keeps the links open and sweeps the waiting requests. When ctx ends, it fails those that are left.
func (c *Coordinator) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { c.keepLinks(ctx) })
	c.sweepUntil(ctx)
	wg.Wait()
}

// Spans cuts span at the boundaries of ranges.
func (c *Coordinator) Spans(span token.Span) []token.Span { return c.table.Load().ring.Cut(span) }

// Leader returns the leader of the range that holds t, as far as this node knows, or "".
func (c *Coordinator) Leader(t token.Token) raftgroup.NodeID { return c.leader(c.routeOf(t)) }

func (c *Coordinator) routeOf(t token.Token) *route { return c.table.Load().routeOf(t) }

// clock is monotonic, and half the cost of time.Now.
func (c *Coordinator) clock() time.Duration { return time.Since(c.started) }
