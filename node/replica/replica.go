// Package replica is one range's replica on this node: the state machine between its Raft group and its
// storage, and the server of calls to it. Finding the right replica, and retrying, are the coordinator's job.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/digest"
	"flotilla/node/link"
	"flotilla/raftgroup"
	"flotilla/storage"
)

// Config describes a replica.
type Config struct {
	Self raftgroup.NodeID
	ID   raftgroup.GroupID
	// Listed gives the span and epoch of a replica whose file is new. After that, the range's own state does.
	Listed Descriptor
	Group  raftgroup.GroupConfig
	Path   string
	Host   *raftgroup.Host
	Store  *storage.Store
	// Staleness lets a follower read skip asking the leader, if the leader was asked this recently.
	Staleness time.Duration
	// Post commits an outbox item, as of a time, in the range that holds a token.
	Post func(t token.Token, op link.Op, asOf partition.Micros, mutation []byte, done func(error))
	// Alone tells whether no other node has a replica from which to rebuild this one.
	Alone func() bool
	// StartChild starts a range that a split has made, unless it runs here already. place puts its file at a path.
	StartChild func(child *peerpb.ChildRange, preferred raftgroup.NodeID, place func(path string) error) error
	// Wake asks for a call of Tend. It must not block.
	Wake func()
	// OnFailure reports an error that only a restart can cure.
	OnFailure func(error)
	Logger    *slog.Logger
}

// Replica is one range's replica.
type Replica struct {
	config  Config
	rows    *storage.Range
	group   atomic.Pointer[raftgroup.Group] // nil while Start runs
	started chan struct{}                   // closed when Start returns

	// What readers need of the state, published after each entry.
	descriptor atomic.Pointer[peerpb.RangeDescriptor]
	tables     atomic.Pointer[tableSet]
	time       atomic.Int64
	applied    atomic.Uint64
	durable    atomic.Pointer[raftgroup.Position]

	// failed is set from the moment that the file cannot be trusted until a snapshot replaces it.
	failed atomic.Bool
	// confirmed is when the last follower read that the leader confirmed began, as time since opened.
	confirmed atomic.Int64
	opened    time.Time
	// installProposed is set while an InstallTables command is on its way.
	installProposed atomic.Bool
	// stepping is set while a ViewStep command, or what it owes, is on its way.
	stepping atomic.Bool
	// splitting is set while this replica leads the preparation of a split.
	splitting atomic.Bool
	// holds counts the backups that are holding logged batches back.
	holds  atomic.Int32
	hashes digest.Waiters

	// mu is taken inside a storage batch, never around one.
	mu      sync.Mutex
	state   state
	scratch applyScratch
	steps   int // proposed for views
	// loggedBatches counts those that entered the outbox since the replica started.
	loggedBatches uint64

	courier courier
}

// Start opens a replica's file and joins its group.
func Start(config Config) (*Replica, error) {
	r := &Replica{config: config, opened: time.Now(), started: make(chan struct{})}
	defer close(r.started)
	r.config.Logger = config.Logger.With("range", config.ID)
	err := r.open()
	if errors.Is(err, storage.ErrDamaged) {
		if err = r.reportDamage(err); err == nil {
			err = os.Rename(config.Path, r.damagedPath())
		}
		if err == nil {
			err = r.open()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("range %d: %w", config.ID, err)
	}
	// The damaged file stays until it is replaced, so that a second restart does not trust the empty one.
	_, err = os.Stat(r.damagedPath())
	config.Group.Rebuild = err == nil
	r.failed.Store(config.Group.Rebuild)
	for _, id := range r.descriptor.Load().Founders {
		config.Group.Voters = append(config.Group.Voters, raftgroup.NodeID(id))
	}
	config.Group.OnLeader = func(raftgroup.NodeID) { config.Wake() }
	group, err := config.Host.Start(config.ID, (*machine)(r), config.Group)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("range %d: %w", config.ID, err), r.rows.Close())
	}
	r.group.Store(group)
	return r, nil
}

const damagedSuffix = ".damaged"

func (r *Replica) damagedPath() string { return r.config.Path + damagedSuffix }

func (r *Replica) open() (err error) {
	r.rows, err = r.config.Store.Open(r.config.Path, storage.Hooks{
		Checkpoint: r.checkpoint,
		Durable:    r.markDurable,
		Failed:     r.storageFailed,
		Table:      r.tableByID,
	})
	if err != nil {
		return err
	}
	return r.restore()
}

// reportDamage returns an error if the range cannot be rebuilt. Its file must then be left as it is.
func (r *Replica) reportDamage(damage error) error {
	if r.config.Alone() {
		return fmt.Errorf("%w; %s is the only replica, and is left as it is: restore the data folder from a backup", damage, r.config.Path)
	}
	r.config.Logger.Error("the range's file is damaged; rebuilding it from the other replicas", "error", damage)
	return nil
}

func (r *Replica) storageFailed(err error) {
	<-r.started // a merge may meet the damage first
	r.failed.Store(true)
	if group := r.group.Load(); group != nil && errors.Is(err, storage.ErrDamaged) {
		if err = r.reportDamage(err); err == nil {
			err = group.Rebuild()
		}
	}
	if err != nil && !errors.Is(err, raftgroup.ErrClosed) && !errors.Is(err, context.Canceled) {
		r.config.OnFailure(fmt.Errorf("range %d: %w", r.config.ID, err))
	}
}

// Group returns the replica's Raft group.
func (r *Replica) Group() *raftgroup.Group { return r.group.Load() }

// Leader returns the range's leader as this replica knows it, or "".
func (r *Replica) Leader() raftgroup.NodeID { return r.Group().Leader() }

// TimeMicros returns the time of the last command applied.
func (r *Replica) TimeMicros() int64 { return r.time.Load() }

func (r *Replica) leads() bool { return r.Leader() == r.config.Self && !r.failed.Load() }

// Flush returns once everything applied is in the range's file.
func (r *Replica) Flush() error { return r.rows.Flush() }

// Close closes the file. The group must have stopped.
func (r *Replica) Close() error { return r.rows.Close() }

// Remove is Close for a replica that has left its group. It takes about a second for each gigabyte.
func (r *Replica) Remove() error { return errors.Join(os.RemoveAll(r.damagedPath()), r.rows.Remove()) }

// RemoveFiles is Remove for a replica that is not open.
func RemoveFiles(path string) error {
	return errors.Join(os.RemoveAll(path+damagedSuffix), os.Remove(path))
}
