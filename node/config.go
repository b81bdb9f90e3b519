package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"flotilla/node/peers"
	"flotilla/raftgroup"
)

// Config describes a node.
type Config struct {
	ClusterName      string
	Datacenter, Rack string
	// CQLAddress and PeerAddress are where clients and other nodes reach this one.
	CQLAddress, PeerAddress netip.AddrPort
	// Name is the host and peer port by which other nodes find this one, and under which it replaces a lost member.
	// The default is PeerAddress.
	Name string
	// GRPCAddress is where gRPC clients do.
	GRPCAddress netip.AddrPort
	// PeerTLS, unless nil, secures both ends of the connections between nodes.
	PeerTLS *tls.Config
	// Join lists the peer ports of a new cluster's nodes, or of some members, as host:port. None makes a cluster of one.
	Join []string
	// RebuildAfter is how long a node may be down before its replicas are rebuilt on others, or 0 for ever.
	RebuildAfter time.Duration
	// TransferMiB is how much of its replicas the node sends to others in a second, or 0 for no limit.
	TransferMiB uint32
	// FollowerStaleness lets a read at ONE skip asking the leader, if the leader was asked this recently.
	FollowerStaleness time.Duration
	// LogBytes is the size above which the Raft log is reclaimed, or 0 for the default.
	LogBytes int64
	// BufferBytes is the memory for all write buffers, or 0 for the default.
	BufferBytes int
	// SplitBytes is the size above which a range that this node leads is split, or 0 for the default.
	SplitBytes int64
	Logger     *slog.Logger
	Faults     Faults
}

// Faults lets a test build inject faults. The zero value injects none.
type Faults struct {
	Clock func() time.Time
	// DiskFull tells whether to take the disk as having no free space.
	DiskFull func() bool
	// DialPeer opens every connection to another node.
	DialPeer peers.Dialer
	Raft     raftgroup.Hooks
}

// throttle limits all of a node's outgoing snapshots together. It is nil for no limit.
func throttle(mibPerSecond uint32) func(context.Context, int) error {
	if mibPerSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(mibPerSecond)*(1<<20), raftgroup.SnapshotPieceBytes).WaitN
}
