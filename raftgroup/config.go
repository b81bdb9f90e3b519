package raftgroup

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"flotilla/raftgroup/sharedlog"
)

// NodeID names a node for the life of its data folder.
type NodeID string

// GroupID names a group. An id is never given to another group.
type GroupID uint64

// MaxCommandBytes bounds a command. A follower syncs an entry whole, so a larger one would delay every write
// behind it.
const MaxCommandBytes = 32 << 20

// MaxMessageBytes is the size of gRPC message that the server given to Host.Register must accept.
const MaxMessageBytes = 2 * MaxCommandBytes

// Config describes a Host. Dir, ID, Dial and PeerOf are required.
type Config struct {
	// Dir holds the logs, the votes and incoming snapshots. It is on the state machines' file system.
	Dir    string
	ID     NodeID
	Logger *slog.Logger
	// Dial returns the connection to a peer, which the caller keeps owning. It is called again, every 50 ms
	// or so, for as long as no stream can be opened, so the connection should not back off for much longer.
	Dial func(NodeID) (grpc.ClientConnInterface, error)
	// PeerOf names the node that opened a stream, or returns "" to refuse it.
	PeerOf func(context.Context) NodeID
	// OnReachable reports changes of Host.Reachable, in order. It must not block.
	OnReachable func(peer NodeID, reachable bool)
	// OnLogSync, if set, is told how long each write and sync of the shared log took. It must not block.
	OnLogSync func(time.Duration)
	// Clock is the wall clock behind Host.Now, time.Now by default. Timeouts never use it.
	Clock func() time.Time
	// LogBytes is the size of the shared log above which state machines are asked to flush, 256 MiB by default.
	LogBytes int64
	// Throttle, if set, waits until this many more bytes of a snapshot, SnapshotPieceBytes at most, may be sent.
	Throttle func(ctx context.Context, bytes int) error
	// Alone says that no peer could replace the shared log. Open then fails on a damaged one, and leaves it in place.
	Alone bool
	Hooks Hooks
}

// Hooks let a test build inject faults.
type Hooks struct {
	// WrapLogFile wraps each file of the shared log as it is opened.
	WrapLogFile func(path string, file sharedlog.File) sharedlog.File
	// CrashPoint is called at "snapshot-staged", "snapshot-installed" and "log-reclaim".
	CrashPoint func(name string)
}

// GroupConfig describes this node's replica of a group.
type GroupConfig struct {
	// Voters founds the group, and must be the same on every founder. A founder passes it until its state machine
	// has a position, or else rebuilds. A replica that joins later leaves it empty, and waits for the leader's snapshot.
	Voters []NodeID
	// Preferred, if set, campaigns first, and is handed leadership whenever it is reachable and caught up.
	Preferred NodeID
	// OwnLog keeps the log in a raft-boltdb file of its own instead of the shared log. It is for a small group that
	// others depend on, so its snapshots wait for no others.
	OwnLog bool
	// Rebuild starts the replica as Group.Rebuild leaves it, for a state machine found damaged when opened.
	Rebuild bool
	// OnLeader reports changes of Group.Leader, in order. It must not block.
	OnLeader func(leader NodeID)
}
