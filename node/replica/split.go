package replica

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/node/command"
	"flotilla/node/ring"
	"flotilla/raftgroup"
	"flotilla/storage"
)

const spaceRetryDelay = 500 * time.Millisecond

// Middle returns the token that best halves the range, and the bytes on its lighter side.
func (r *Replica) Middle() (at token.Token, lighterBytes int64) { return r.rows.Middle(r.Span()) }

// LighterSide returns the side of a token that is the quicker to copy.
func (r *Replica) LighterSide(at token.Token) token.Span { return r.rows.LighterSide(r.Span(), at) }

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

// PrepareSplit copies a child's rows until ctx ends, and returns the bytes that are left to copy.
func (r *Replica) PrepareSplit(ctx context.Context, child *peerpb.ChildRange) (leftBytes int64, err error) {
	if r.failed.Load() || r.applied.Load() == 0 {
		return 0, errors.New("the replica is waiting for a snapshot")
	}
	return r.rows.PrepareSplit(ctx, ring.ChildSpan(child))
}

// ProposeSplit makes a child, and reports whether it did. It does not if the range has split since an epoch.
func (r *Replica) ProposeSplit(ctx context.Context, epoch uint64, child *peerpb.ChildRange) bool {
	split := command.New(command.Split, &peerpb.Split{Epoch: epoch, Child: child, Proposer: string(r.config.Self)})
	return r.commit(ctx, split) == nil &&
		slices.ContainsFunc(r.descriptor.Load().Children, func(made *peerpb.ChildRange) bool { return made.Id == child.Id })
}

// applySplit runs before the other commands of its entry, as a file cannot be divided inside a batch. So both halves
// stand at the entry before: the child starts a log of its own there, and the parent may apply this entry again.
func (r *Replica) applySplit(body []byte, entry *raftgroup.Entry) {
	var split peerpb.Split
	mustDecode(split.UnmarshalVT(body))
	old, members := r.descriptor.Load(), entry.Position.Configuration()
	rest, fits := ring.Rest(spanOf(old), split.Child)
	if r.failed.Load() || split.Epoch != old.Epoch || len(members.Nonvoters) > 0 || !fits {
		return
	}
	if entry.Local {
		// This tells the followers of the commit. They would otherwise split only after this replica has.
		r.Group().WaitReplicated(entry.Index, func(error) {})
	}
	child := &peerpb.RangeDescriptor{Start: split.Child.Start, End: split.Child.End, Epoch: old.Epoch + 1}
	for _, id := range members.Voters {
		child.Founders = append(child.Founders, string(id))
	}
	kept := &peerpb.RangeDescriptor{
		Start: int64(rest.Start), End: int64(rest.End), Epoch: old.Epoch + 1, Founders: old.Founders,
		Children: append(slices.Clip(old.Children), split.Child),
	}
	division := storage.Split{
		Kept: rest, Child: spanOf(child),
		HandOver: func(move func(path string) error) error {
			err := r.config.StartChild(split.Child, raftgroup.NodeID(split.Proposer), unlessThere(move))
			if err == nil {
				r.describe(kept)
			}
			return err
		},
	}
	division.KeptState, division.ChildState = r.dividedStates(kept, child)
	began := time.Now()
	if r.insist(entry.Stopping, "split", func() error { return r.rows.Split(entry.Stopping, division) }) {
		r.config.Logger.Info("split", "child", split.Child.Id, "start", child.Start, "end", child.End, "took", time.Since(began).Round(time.Millisecond))
		r.config.Wake()
	}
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

// insist does the work on the file that a committed command needs, and reports whether it succeeded. The command cannot
// be refused, so a full disk is waited out.
func (r *Replica) insist(stopping context.Context, what string, work func() error) bool {
	for warned := false; ; warned = true {
		err := work()
		if err == nil {
			return true
		}
		if !errors.Is(err, storage.ErrNoSpace) || r.rows.Err() != nil {
			r.failed.Store(true) // storage reports the cause
			return false
		}
		if !warned {
			r.config.Logger.Error("the range must "+what+", and this replica waits until the disk has room", "error", err)
		}
		pause.For(stopping, spaceRetryDelay)
	}
}
