package replica

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/storage"
)

const (
	// Coordinators retry a batch for 1.8 s, so one that is held back this long still succeeds.
	longestHold = time.Second
	drainPoll   = time.Millisecond
)

var (
	errNotLeading  = errors.New("its leader changed")
	errSpanChanged = errors.New("it was split")
	errBatchPassed = errors.New("the other ranges were too slow to answer")
)

// Hold is a stretch of a range's log that has no logged batch over several ranges, and before which all such
// batches were delivered. The leader turns new ones away, but only Confirm proves that none got in.
type Hold struct {
	replica       *Replica
	span          token.Span
	term, batches uint64
	// End lets batches in again. It may be called many times, and a timer calls it too.
	End func()
}

// HoldBatches begins a Hold of a span that this replica leads.
func (r *Replica) HoldBatches(ctx context.Context, span token.Span) (*Hold, error) {
	h := &Hold{replica: r, span: span, term: r.Group().Status().Term}
	if !r.leads() {
		return nil, errNotLeading
	}
	r.holds.Add(1)
	h.End = sync.OnceFunc(func() { r.holds.Add(-1) })
	time.AfterFunc(longestHold, h.End)
	// The batches that are on their way come before this in the log.
	err := r.commit(ctx, Tick())
	for ; err == nil && !h.drained(); err = ctx.Err() {
		time.Sleep(drainPoll)
	}
	if err != nil {
		h.End()
		return nil, err
	}
	return h, nil
}

func (h *Hold) drained() bool {
	r := h.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	h.batches = r.loggedBatches
	r.courier.mu.Lock()
	defer r.courier.mu.Unlock()
	for id, batch := range r.state.outbox.batches {
		current := r.courier.rounds[id]
		if delivered := current != nil && current.needed == 0 && current.failure == nil; !delivered && slices.ContainsFunc(batch.Items, isLogged) {
			return false
		}
	}
	return true
}

// isLogged tells the parts of a logged batch from the rows of views, which no backup has.
func isLogged(item *peerpb.OutboxItem) bool { return !item.View }

// Confirm ends the hold, and reports whether it lasted until the call.
func (h *Hold) Confirm(ctx context.Context) error {
	r := h.replica
	err := await(ctx, r.Group().ReadIndex)
	r.mu.Lock()
	batches := r.loggedBatches
	r.mu.Unlock()
	h.End()
	switch {
	case err != nil:
		return err
	case !r.leads() || r.Group().Status().Term != h.term: // a follower may skip commands, by a snapshot
		return errNotLeading
	case batches != h.batches:
		return errBatchPassed
	}
	return r.checkHolds(h.span)
}

// Pin fixes the rows of a span, with every write that was acknowledged before the call.
func (r *Replica) Pin(ctx context.Context, span token.Span) (*storage.Pin, error) {
	if err := await(ctx, r.Group().ReadIndex); err != nil {
		return nil, err
	}
	pin, err := r.rows.Pin(partition.Micros(max(r.config.Host.Now().UnixMicro(), r.time.Load())))
	if err != nil {
		return nil, err
	}
	if err := r.checkHolds(span); err != nil {
		pin.Release()
		return nil, err
	}
	return pin, nil
}

func (r *Replica) checkHolds(span token.Span) error {
	switch {
	case r.failed.Load():
		return errors.New("the replica is being rebuilt")
	case r.Span().Intersect(span) != span:
		return errSpanChanged
	}
	return nil
}

func (r *Replica) holdsBack(encoded []byte) bool {
	if r.holds.Load() == 0 {
		return false
	}
	kind, body := command.Open(encoded)
	if kind != command.Write {
		return false
	}
	header, _ := command.CutHeader(body)
	return header.Flags&command.Logged != 0
}

// commit proposes a command, and waits until it is applied here.
func (r *Replica) commit(ctx context.Context, encoded []byte) error {
	return await(ctx, func(done func(error)) { r.Group().Propose(encoded, func(_ any, err error) { done(err) }) })
}

func await(ctx context.Context, start func(done func(error))) error {
	answer := make(chan error, 1)
	start(func(err error) { answer <- err })
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
