// Package clustertest stands in for the cluster in the frontend's tests. It keeps a schema and no rows: each
// test says how reads and writes are answered.
package clustertest

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"flotilla/api/token"
	"flotilla/cql/ddl"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
)

// Cluster is one node that implements cluster.Partitions, cluster.Catalog and cluster.Topology.
type Cluster struct {
	// OnRead and OnWrite answer the calls. Set them before the first. By default no rows are found, and
	// writes succeed.
	OnRead  func(*partition.Read, func(partition.Page, error))
	OnWrite func(*partition.Write, func(partition.Outcome, error))

	catalog atomic.Pointer[schema.Catalog]

	mutex          sync.Mutex
	schemaWatchers []func(before, after *schema.Catalog)
	memberWatchers []func(cluster.MemberEvent)
}

// New returns a cluster with the schema of a new one.
func New() *Cluster {
	c := &Cluster{
		OnRead:  func(_ *partition.Read, done func(partition.Page, error)) { done(partition.Page{}, nil) },
		OnWrite: func(_ *partition.Write, done func(partition.Outcome, error)) { done(partition.Outcome{}, nil) },
	}
	c.catalog.Store(ddl.First())
	return c
}

func (c *Cluster) Read(read *partition.Read, done func(partition.Page, error)) { c.OnRead(read, done) }

func (c *Cluster) Write(write *partition.Write, done func(partition.Outcome, error)) {
	c.OnWrite(write, done)
}

func (c *Cluster) Spans(span token.Span) []token.Span { return []token.Span{span} }

func (c *Cluster) Schema() *schema.Catalog { return c.catalog.Load() }

func (c *Cluster) ChangeSchema(_ context.Context, change func(*schema.Catalog) (*schema.Catalog, error)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.Schema()
	after, err := change(before)
	if err != nil || after == nil {
		return err
	}
	c.catalog.Store(after)
	for _, changed := range c.schemaWatchers {
		changed(before, after)
	}
	return nil
}

func (c *Cluster) WatchSchema(changed func(before, after *schema.Catalog)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.schemaWatchers = append(c.schemaWatchers, changed)
}

func (c *Cluster) ClusterName() string { return "test" }

func (c *Cluster) Local() cluster.Member {
	return cluster.Member{
		ID: uuid.UUID{1}, CQL: netip.MustParseAddrPort("127.0.0.1:9042"), Peer: netip.MustParseAddrPort("127.0.0.1:9045"),
		Datacenter: "datacenter1", Rack: "rack1", Tokens: []token.Token{0}, Up: true,
	}
}

func (c *Cluster) Members() []cluster.Member { return []cluster.Member{c.Local()} }

func (c *Cluster) WatchMembers(changed func(cluster.MemberEvent)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.memberWatchers = append(c.memberWatchers, changed)
}

// Announce passes an event to those who watch the members.
func (c *Cluster) Announce(event cluster.MemberEvent) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, changed := range c.memberWatchers {
		changed(event)
	}
}

func (c *Cluster) Estimate(schema.TableID, token.Span) (partitions, bytes int64) { return 0, 0 }

// IndexIsBuilt implements cluster.Topology.
func (c *Cluster) IndexIsBuilt(*schema.Table, *schema.Index) bool { return true }
