package replica

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/node/command"
	"flotilla/raftgroup"
	"flotilla/storage"
)

// A committed split cannot be refused, so one that finds the disk full waits for room.
const splitRetryDelay = 500 * time.Millisecond

// StoredBytes returns the size of the flushed rows.
func (r *Replica) StoredBytes() int64 { return r.rows.StoredBytes() }

// Middle returns the token that best halves the range, and the bytes on its lighter side.
func (r *Replica) Middle() (at token.Token, lighterBytes int64) { return r.rows.Middle(r.Span()) }

// BeginSplit sets Descriptor.Splitting until end is called. It fails if that is already set.
func (r *Replica) BeginSplit() (end func(), ok bool) {
	if !r.splitting.CompareAndSwap(false, true) {
		return nil, false
	}
	return func() {
		r.rows.AbandonSplit()
		r.splitting.Store(false)
		r.config.Wake()
	}, true
}

// PrepareSplit copies the halves of the file until ctx ends, and returns the bytes that are left to copy.
func (r *Replica) PrepareSplit(ctx context.Context, at token.Token) (leftBytes int64, err error) {
	if r.failed.Load() || r.applied.Load() == 0 {
		return 0, errors.New("the replica is waiting for a snapshot")
	}
	return r.rows.PrepareSplit(ctx, at)
}

// ProposeSplit gives the tokens up to at to a new range, unless the range has split since an epoch: the layout can
// follow only one split at a time. Descriptor tells afterwards whether it did.
func (r *Replica) ProposeSplit(epoch uint64, at token.Token, child raftgroup.GroupID) error {
	split := &peerpb.Split{Epoch: epoch, Token: int64(at), ChildId: uint64(child), Proposer: string(r.config.Self)}
	done := make(chan error, 1)
	r.Group().Propose(command.New(command.Split, split), func(_ any, err error) { done <- err })
	return <-done
}

// applySplit runs before the other commands of its entry, as a file cannot be divided inside a batch. So both halves
// stand at the entry before: the child starts a log of its own there, and the parent may apply this entry again.
func (r *Replica) applySplit(body []byte, entry *raftgroup.Entry) {
	var split peerpb.Split
	mustDecode(split.UnmarshalVT(body))
	old, members := r.descriptor.Load(), entry.Position.Configuration()
	if r.failed.Load() || split.Epoch != old.Epoch || len(members.Nonvoters) > 0 || split.Token <= old.Start || split.Token >= old.End {
		return
	}
	if entry.Local {
		// This tells the followers of the commit. They would otherwise split only after this replica has.
		r.Group().WaitReplicated(entry.Index, func(error) {})
	}
	child := &peerpb.RangeDescriptor{Start: old.Start, End: split.Token, Epoch: old.Epoch + 1}
	for _, id := range members.Voters {
		child.Founders = append(child.Founders, string(id))
	}
	kept := &peerpb.RangeDescriptor{
		Start: split.Token, End: old.End, Epoch: old.Epoch + 1, Founders: old.Founders,
		LastChild: &peerpb.ChildRange{Id: split.ChildId, Start: child.Start, End: child.End},
	}
	division := storage.Split{
		At: token.Token(split.Token),
		HandOver: func(move func(path string) error) error {
			err := r.config.StartChild(kept.LastChild, raftgroup.NodeID(split.Proposer), unlessThere(move))
			if err == nil {
				r.describe(kept)
			}
			return err
		},
	}
	division.KeptState, division.ChildState = r.dividedStates(kept, child)
	began := time.Now()
	if err := r.divide(entry.Stopping, division); err != nil {
		r.failed.Store(true) // storage reports the cause
		return
	}
	r.config.Logger.Info("split", "child", split.ChildId, "token", split.Token, "took", time.Since(began).Round(time.Millisecond))
	r.config.Wake()
}

// unlessThere spares a child that was made before a crash, and may have taken writes since.
func unlessThere(move func(path string) error) func(string) error {
	return func(path string) error {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return move(path)
	}
}

// dividedStates gives both halves the whole state. A retry may reach either, and must find its result there, and the
// outbox batch that the result waits for. Delivering that twice is harmless.
func (r *Replica) dividedStates(kept, child *peerpb.RangeDescriptor) (keptState, childState []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.state.message()
	state.Range = kept
	keptState, err := state.MarshalVT()
	mustDecode(err)
	state.Range, state.Position = child, nil
	childState, err = state.MarshalVT()
	mustDecode(err)
	return keptState, childState
}

func (r *Replica) describe(descriptor *peerpb.RangeDescriptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.descriptor = descriptor
	r.publish()
}

func (r *Replica) divide(stopping context.Context, division storage.Split) error {
	for warned := false; ; warned = true {
		err := r.rows.Split(stopping, division)
		if !errors.Is(err, storage.ErrNoSpace) || r.rows.Err() != nil {
			return err
		}
		if !warned {
			r.config.Logger.Error("the range must split, and this replica waits until the disk has room", "error", err)
		}
		select {
		case <-time.After(splitRetryDelay):
		case <-stopping.Done():
		}
	}
}
