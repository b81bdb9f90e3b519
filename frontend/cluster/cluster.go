// Package cluster declares what the frontend needs from the cluster behind it. Package node implements it.
// Every error that a client should see is a *cqlerr.Error.
package cluster

import (
	"context"
	"net/netip"

	"github.com/google/uuid"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Partitions carries out reads and writes wherever their data is, retrying across leader changes.
//
// The calls do not block, as a goroutine for each request would cost more than the request. Each calls done
// exactly once, within a bounded time, on any goroutine and possibly before it returns. done must not block.
// A read must stay unchanged until done is called, and a write only until Write returns. The result is borrowed: done copies what it keeps.
type Partitions interface {
	Write(write *partition.Write, done func(partition.Outcome, error))
	Read(read *partition.Read, done func(partition.Page, error))
	// Spans cuts span at the boundaries of ranges, in ring order.
	Spans(span token.Span) []token.Span
}

// Catalog holds the schema.
type Catalog interface {
	// Schema returns this node's copy. It is cheap enough to call for each request.
	Schema() *schema.Catalog
	// ChangeSchema commits what change makes of the latest catalog, calling it again if another change wins
	// the race. A nil result commits nothing. It returns once every reachable node and range has the result.
	ChangeSchema(ctx context.Context, change func(*schema.Catalog) (*schema.Catalog, error)) error
	// WatchSchema calls changed, which must not block, for each change to this node's copy.
	WatchSchema(changed func(before, after *schema.Catalog))
}

// Topology describes the nodes.
type Topology interface {
	ClusterName() string
	Local() Member
	// Members includes the local node.
	Members() []Member
	// WatchMembers calls changed, which must not block, when a node joins, leaves, or goes up or down.
	WatchMembers(changed func(MemberEvent))
	// Estimate guesses how many partitions and bytes of a table this node holds in one of Spans' spans.
	Estimate(table schema.TableID, span token.Span) (partitions, bytes int64)
	// IndexIsBuilt reports whether all of this node's replicas can use an index.
	IndexIsBuilt(table *schema.Table, index *schema.Index) bool
}

// Member is one node, as clients see it.
type Member struct {
	ID               uuid.UUID
	CQL, Peer        netip.AddrPort
	GRPC             netip.AddrPort // not valid until the node has been heard from
	Datacenter, Rack string
	Tokens           []token.Token
	Up               bool
}

// MemberEvent is a change to one node.
type MemberEvent struct {
	Kind   MemberEventKind
	Member Member
}

// MemberEventKind says what happened to a node.
type MemberEventKind uint8

// What can happen to a node.
const (
	Joined MemberEventKind = iota
	Left
	Up
	Down
)
