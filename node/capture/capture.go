// Package capture reads whole ranges for backups, while they go on serving.
//
// Ranges are pinned at different moments, and a logged batch commits in one range before it is delivered to the
// others. So a capture makes three rounds, each of which ends in all ranges before the next begins:
//
//  1. Hold: each leader turns new logged batches away, and waits until its earlier ones are delivered.
//  2. Pin: each fixes its rows.
//  3. Release: each confirms that it has committed no batch since the first round.
//
// A batch from before the first round is then in every pin that it concerns, and any other in none. A hold lives only
// in a leader's memory: a new leader, a split or a slow node fails the third round, and the capture starts over.
// Backing up the outboxes instead would miss a batch that was tidied before its own range was pinned.
package capture

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

const (
	// Long enough for elections, moves and splits to end.
	patience = 30 * time.Second
	// Pauses between attempts grow to this, so that held batches get their turn.
	firstPause, longestPause = 20 * time.Millisecond, 2 * time.Second
	// Each takes a core of its leader while the receiver keeps up.
	rangesAtOnce = 4
)

// Capturer implements cluster.Captures.
type Capturer struct {
	// Latest returns the layout and the catalog, with every change that was committed before the call.
	Latest func(context.Context) (*peerpb.Layout, *schema.Catalog, error)
	// Leader guesses who leads the range that holds a token.
	Leader    func(token.Token) raftgroup.NodeID
	Dial      func(raftgroup.NodeID) (grpc.ClientConnInterface, error)
	Reachable func(raftgroup.NodeID) bool
	Now       func() time.Time
}

// Capture implements cluster.Captures.
func (c *Capturer) Capture(ctx context.Context, begin func(cluster.Moment) ([]*schema.Table, error), emit func(cluster.Block) error) error {
	var sessions []*session
	var catalog *schema.Catalog
	defer func() { closeAll(sessions) }()
	err := persist(ctx, func() (err error) {
		if sessions, catalog, err = c.pinAll(ctx); err != nil {
			closeAll(sessions)
		}
		return err
	})
	if err != nil {
		return err
	}
	tables, err := begin(cluster.Moment{Catalog: catalog, Time: partition.Micros(c.Now().UnixMicro()), Ranges: len(sessions)})
	if err != nil {
		return err
	}
	request, err := newExport(tables, true)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	inTurn := func(block cluster.Block) error {
		mu.Lock()
		defer mu.Unlock()
		return emit(block)
	}
	exports, failed := errgroup.WithContext(ctx)
	context.AfterFunc(failed, func() { closeAll(sessions) })
	exports.SetLimit(rangesAtOnce)
	for _, s := range sessions {
		exports.Go(func() error { return s.export(request, inTurn) })
	}
	return exports.Wait()
}

// pinAll makes the three rounds. Whatever the outcome, the caller closes the sessions.
func (c *Capturer) pinAll(ctx context.Context) ([]*session, *schema.Catalog, error) {
	layout, before, err := c.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	sessions := make([]*session, len(layout.Ranges))
	round := func(step func(i int) error) error {
		var steps errgroup.Group
		for i := range sessions {
			steps.Go(func() error { return step(i) })
		}
		return steps.Wait()
	}
	err = round(func(i int) (err error) {
		sessions[i], err = c.open(ctx, layout.Ranges[i], ring.Span(layout.Ranges[i]), peerpb.CaptureStep_CAPTURE_STEP_HOLD)
		return err
	})
	for _, step := range []peerpb.CaptureStep{peerpb.CaptureStep_CAPTURE_STEP_PIN, peerpb.CaptureStep_CAPTURE_STEP_RELEASE} {
		if err == nil {
			err = round(func(i int) error { return sessions[i].take(step) })
		}
	}
	if err != nil {
		return sessions, nil, err
	}
	// The later catalog knows every column and field in the pins. But a table that a restore has just finished may
	// have been pinned half full.
	_, after, err := c.Latest(ctx)
	if err != nil {
		return sessions, nil, err
	}
	for _, table := range after.Tables() {
		if before.TableByID(table.ID) == nil {
			return sessions, nil, errors.New("tables keep being created or truncated")
		}
	}
	return sessions, after, nil
}

// Export implements cluster.Captures.
func (c *Capturer) Export(ctx context.Context, table *schema.Table, span token.Span, emit func(cluster.Block) error) error {
	request, err := newExport([]*schema.Table{table}, false)
	for err == nil && !span.Empty() {
		var s *session
		err = persist(ctx, func() error {
			layout, _, err := c.Latest(ctx)
			if err == nil {
				r := layout.Ranges[ring.New(layout.Ranges).Find(span.Start+1)]
				s, err = c.open(ctx, r, ring.Span(r).Intersect(span), peerpb.CaptureStep_CAPTURE_STEP_PIN)
			}
			return err
		})
		if err == nil {
			span.Start, err = s.span.End, s.export(request, emit)
		}
	}
	return err
}

func persist(ctx context.Context, attempt func() error) error {
	began := time.Now()
	for delay := firstPause; ; delay = min(2*delay, longestPause) {
		err := attempt()
		if err == nil {
			return nil
		}
		if time.Since(began) > patience {
			return unavailable(fmt.Errorf("cannot capture the rows within %v: %w", patience, err))
		}
		if !pause.For(ctx, delay) {
			return ctx.Err()
		}
	}
}

func unavailable(cause error) error { return cqlerr.New(cqlerr.Unavailable, "%v", cause) }
