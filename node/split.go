package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/node/replica"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const (
	// DefaultSplitBytes keeps ranges few, which is faster, and each small enough to move in seconds.
	DefaultSplitBytes = 2 << 30
	// Each replica maps 128 GiB of address space, of which a process has 128 TiB.
	maxReplicas = 768

	// Replicas copy the child's rows in rounds of this length. One that does not answer in prepareTimeout is left to
	// split when it meets the command.
	prepareRound, prepareTimeout = 500 * time.Millisecond, 10 * time.Second
	// The writes that arrive during the last round are flushed while the range is paused. So rounds are repeated, a
	// few times, until one is this quick.
	quickRound, maxFlushRounds = 40 * time.Millisecond, 5

	splitPoll = 10 * time.Millisecond
	// A request gives up when the range has had no leader, or has been moving or splitting, for this long.
	splitPatience = time.Minute
	// A split by size that failed, most likely for want of disk, is tried again after this long.
	splitRetry = 30 * time.Second
)

var errCannotSplitYet = status.Error(codes.Unavailable, "the range has no leader in reach, or is being moved or split")

// splitAt returns once a range ends at t in this node's layout. t is above token.Min.
func (n *Node) splitAt(ctx context.Context, t token.Token) error {
	return n.requestSplit(ctx, func(layout *peerpb.Layout) *peerpb.SplitRequest {
		r := rangeHolding(layout, t)
		if r.End == int64(t) {
			return nil
		}
		return &peerpb.SplitRequest{RangeId: r.Id, Token: new(int64(t))}
	})
}

func rangeHolding(layout *peerpb.Layout, t token.Token) *peerpb.Range {
	return layout.Ranges[ring.New(layout.Ranges).Find(t)]
}

// halve returns once this node's layout shows that a range has been split in the middle of its data.
func (n *Node) halve(ctx context.Context, r *peerpb.Range) error {
	return n.requestSplit(ctx, func(layout *peerpb.Layout) *peerpb.SplitRequest {
		if ring.Group(layout, r.Id).Epoch > r.Epoch {
			return nil
		}
		return &peerpb.SplitRequest{RangeId: r.Id, Epoch: r.Epoch}
	})
}

// requestSplit sends a range's leader what wanted asks of the latest layout, until that is nil.
func (n *Node) requestSplit(ctx context.Context, wanted func(*peerpb.Layout) *peerpb.SplitRequest) error {
	began, made := time.Now(), false
	for attempt := 0; ; attempt++ {
		layout := n.Layout()
		request := wanted(layout)
		if request == nil {
			return nil
		}
		r := ring.Group(layout, request.RangeId)
		leader := n.Leader(token.Token(r.End))
		if n.replicas.get(raftgroup.GroupID(r.Id)) == nil { // then the leader is only a guess
			leader = raftgroup.NodeID(r.Replicas[attempt%len(r.Replicas)])
		}
		err := errCannotSplitYet
		if client := n.splitClient(leader); client != nil {
			_, err = client.Split(ctx, request)
		}
		if err != nil && status.Code(err) != codes.Unavailable {
			return err
		}
		if err == nil && !made {
			began, made = time.Now(), true // however long the copy took
		}
		if time.Since(began) > splitPatience {
			return status.Errorf(codes.FailedPrecondition, "range %d did not split in %v: %s", r.Id, splitPatience,
				status.Convert(cmp.Or(err, errors.New("the metadata group has yet to record it"))).Message())
		}
		if err == nil {
			_ = n.refreshMetadata(ctx) // the next attempt asks again
		}
		if !pause.For(ctx, splitPoll) {
			return ctx.Err()
		}
	}
}

// splitLargeRanges splits, one at a time, the ranges that this node leads and that have outgrown the split size.
func (n *Node) splitLargeRanges(ctx context.Context) {
	limit := cmp.Or(n.config.SplitBytes, DefaultSplitBytes)
	var failed time.Time
	for pause.For(ctx, retryEvery) {
		for id, r := range n.replicas.all() {
			if r.Leader() != n.self || r.StoredBytes() <= limit || time.Since(failed) < splitRetry {
				continue
			}
			at, lighterBytes := r.Middle()
			if lighterBytes < limit/8 {
				continue // nearly all of it is one partition
			}
			if err := n.leadSplit(ctx, id, r, at); err != nil && status.Code(err) != codes.Unavailable && ctx.Err() == nil {
				n.config.Logger.Warn("cannot split a range that has outgrown --split-size", "range", id, "error", status.Convert(err).Message())
				failed = time.Now()
			}
		}
	}
}

// leadSplit has the replicas copy the lighter side of a token while writes go on, and then proposes the split.
func (n *Node) leadSplit(ctx context.Context, id raftgroup.GroupID, r *replica.Replica, at token.Token) error {
	end, ok := r.BeginSplit()
	if !ok {
		return errCannotSplitYet
	}
	defer end()
	before := r.Descriptor()
	if r.Group().LeadingTerm() == 0 || !n.maySplit(r) || !before.Span.Contains(at) || at == before.Span.End {
		return errCannotSplitYet
	}
	childID, err := n.allocateRangeID(ctx)
	if err != nil {
		return status.Errorf(codes.Unavailable, "cannot number the new range: %v", err)
	}
	side := r.LighterSide(at)
	child := &peerpb.ChildRange{Id: childID, Start: int64(side.Start), End: int64(side.End)}
	request := &peerpb.PrepareRequest{RangeId: uint64(id), Child: child}
	for flushes := 0; flushes < maxFlushRounds; {
		began := time.Now()
		ready, err := n.prepareSplit(ctx, r, request)
		if err != nil {
			return err
		}
		if ready && request.Flush {
			if flushes++; time.Since(began) < quickRound {
				break
			}
		}
		request.Flush = ready
	}
	// The split stays marked as under way until it is decided, whether or not the caller waits.
	if !r.ProposeSplit(context.WithoutCancel(ctx), before.Epoch, child) {
		return errCannotSplitYet
	}
	return nil
}

// maySplit tells whether the layout knows of a range's last split, and no replica of it is moving or about to.
func (n *Node) maySplit(r *replica.Replica) bool {
	own := r.Descriptor()
	for _, listed := range n.Layout().Ranges {
		if ring.Span(listed) == own.Span && listed.Epoch == own.Epoch {
			return ring.Settled(listed)
		}
	}
	return false
}

// prepareSplit runs one round on every voter, and reports whether all that answer have copied everything.
func (n *Node) prepareSplit(ctx context.Context, r *replica.Replica, request *peerpb.PrepareRequest) (ready bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	var (
		voters   = r.Group().Configuration().Voters
		left     = make([]int64, len(voters))
		failures = make([]error, len(voters))
		calls    sync.WaitGroup
	)
	for i, id := range voters {
		failures[i] = errCannotSplitYet
		if client := n.splitClient(id); client != nil {
			calls.Go(func() {
				response, err := client.Prepare(ctx, request)
				left[i], failures[i] = response.GetLeftBytes(), err
			})
		}
	}
	calls.Wait()
	answered := 0
	for i, failure := range failures {
		switch {
		case failure == nil:
			answered++
		case status.Code(failure) == codes.ResourceExhausted: // that replica would stop at the command
			return false, status.Errorf(codes.ResourceExhausted, "range %d cannot split on node %s: %s",
				request.RangeId, voters[i], status.Convert(failure).Message())
		case voters[i] == n.self:
			return false, errCannotSplitYet
		}
	}
	if answered <= len(voters)/2 || r.Group().LeadingTerm() == 0 {
		return false, errCannotSplitYet
	}
	return slices.Max(left) == 0, nil
}

// startChild runs inside the parent's apply. The child's file names its span and its founders.
func (n *Node) startChild(parent raftgroup.GroupID, child *peerpb.ChildRange, preferred raftgroup.NodeID, place func(path string) error) error {
	err := n.startReplica(raftgroup.GroupID(child.Id), token.Span{}, 0, raftgroup.GroupConfig{Preferred: preferred}, place)
	if err != nil && !errors.Is(err, errReplicaExists) {
		return fmt.Errorf("start range %d: %w", child.Id, err)
	}
	n.LearnSplit(parent, child)
	return nil
}
