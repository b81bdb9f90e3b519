package raftgroup

import (
	"context"
	"io"
)

// StateMachine is what a group replicates.
//  1. Apply and Install never overlap. The other methods may be called at any time, from any goroutine.
//  2. Each flush stores, atomically with the data, the Position of the last entry that it holds.
//  3. After a restart, Apply resumes with the entry that follows Durable.
type StateMachine interface {
	// Apply applies one committed entry. It may block to slow the group down. The entry and its two slices are
	// reused after the call, but the bytes of each command and of Position never change and may be kept.
	Apply(entry *Entry)
	// Durable returns the position stored by the last completed flush or install, or nil if there was none.
	// It must be cheap.
	Durable() Position
	// Flush returns once every entry applied before the call is durable, even one with no commands.
	Flush() error
	// OpenSnapshot returns a consistent view of the durable state.
	OpenSnapshot() (Snapshot, error)
	// Stage reads what a peer's Snapshot wrote, to its end, and makes of it a checked and synced file in place of the
	// empty one at path. It changes no state.
	Stage(path string, snapshot io.Reader) error
	// Install replaces all state, flushed or not, with a staged file. It renames the file into place and syncs the
	// directory. The path is under Config.Dir.
	Install(path string) error
}

// Entry is a committed log entry: the commands that were waiting together on the leader, in order. Elections and
// membership changes yield entries with no commands, whose Position counts all the same.
type Entry struct {
	Index, Term uint64
	// Time is the leader's Host.Now when it packed the entry, in microseconds since 1970. It may go backwards,
	// and is zero in a membership change.
	Time     int64
	Position Position
	Commands [][]byte
	// Results has a nil slot for each command. What Apply puts there reaches the proposer after Apply returns.
	Results []any
	// Local tells whether a proposer waits on this replica. If not, Apply need not build results.
	Local bool
	// Stopping ends when the replica is being stopped, which waits for Apply.
	Stopping context.Context
}

// Snapshot is a state machine's durable state at one position.
type Snapshot interface {
	Position() Position
	// Size is the number of bytes that WriteTo writes.
	Size() int64
	io.WriterTo
	io.Closer
}
