package storage

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"flotilla/api/disk"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// PrepareSplit copies the child's span until the copy has all that was flushed, or ctx ends. It returns the bytes
// that are left to copy. The copy is dropped if it is not called again, or Split, within half a minute.
func (r *Range) PrepareSplit(ctx context.Context, child token.Span) (leftBytes int64, err error) {
	return r.catchUp(ctx, child)
}

// AbandonSplit drops what PrepareSplit has copied.
func (r *Range) AbandonSplit() { r.abandon((*successor).isSplit) }

// Split describes the division of a range. Only the child's rows are copied, so it should get the lighter side.
type Split struct {
	Kept, Child           token.Span
	KeptState, ChildState []byte
	// HandOver runs when the child's file is on disk, before the range's own changes and while nothing can flush.
	// It calls move, unless the child has a file already, and then takes up KeptState: from then on, reads may miss
	// the child's rows.
	HandOver func(move func(path string) error) error
}

// Split divides the range, and is quick after PrepareSplit. No batch may begin until it returns. The child's file is
// durable before the range's own changes, so after a crash between the two the split is simply made again.
// After ErrNoSpace it may be repeated. Any other error has failed the range.
func (r *Range) Split(ctx context.Context, split Split) error {
	err := errSuperseded
	for errors.Is(err, errSuperseded) {
		if err = r.Flush(); err == nil {
			err = r.divide(ctx, split)
		}
	}
	return r.failUnlessRepeatable(ctx, err)
}

// failUnlessRepeatable is for work that a command needs. The owner must not flush a state that has gone past it.
func (r *Range) failUnlessRepeatable(ctx context.Context, err error) error {
	if err != nil && (!errors.Is(err, ErrNoSpace) || ctx.Err() != nil) {
		r.fail(r.view.Load().file, cmp.Or(ctx.Err(), err))
	}
	return err
}

func (r *Range) divide(ctx context.Context, split Split) error {
	if s := r.successor.Load(); !s.follows(r.view.Load(), split.Child) || s.leftBytes.Load() > 0 {
		if _, err := r.catchUp(ctx, split.Child); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return r.succeed(split.Child, func(child *successor, v *view) error {
		if r.unwritten != nil {
			return ErrNoSpace // another flush has stalled, and would store its state over the split's
		}
		narrowing, err := r.planNarrowing(v.edition, split.Kept, split.KeptState)
		if err == nil {
			err = errors.Join(child.complete(v.edition, split.ChildState), child.close())
		}
		if err != nil {
			return err
		}
		r.store.crashPoint(CrashBeforeHandOver)
		if err = split.HandOver(func(path string) error { return disk.Rename(child.path, path) }); err == nil {
			err = r.narrow(ctx, narrowing)
		}
		if err != nil {
			r.fail(v.file, cmp.Or(ctx.Err(), err)) // before a flush can store the owner's new state beside the child's rows
		}
		return err
	})
}

// planNarrowing returns the change that leaves an edition only its keys in a span. It sheds the other segments, as
// freeing a gigabyte of them would make the range's writes wait.
func (r *Range) planNarrowing(source *file.Edition, span token.Span, state []byte) (change *file.Change, err error) {
	defer file.Recover(&err, debug.SetPanicOnFault(true))
	change = &file.Change{
		Checkpoint: true, State: state, Clock: source.Clock, Trees: map[schema.TableID]file.Tree{}, Shed: slices.Clone(source.Shed),
	}
	for table, tree := range source.Trees {
		if tree.Dropped {
			continue
		}
		var runs []*run.Run
		for _, whole := range tree.Runs {
			var left []*run.Segment
			for _, s := range whole.Segments {
				switch {
				case encloses(span, s):
					left = append(left, s)
				case !meets(span, s):
					change.Shed = append(change.Shed, s)
				default:
					change.Removed = append(change.Removed, s)
					if built := cutSegment(source, s, span, r.describe(table)); built.Segment != nil {
						change.Added, left = append(change.Added, built), append(left, built.Segment)
					}
				}
			}
			runs = append(runs, run.New(whole.ID, left, whole.Floor))
		}
		change.Trees[table] = withRuns(tree, runs)
	}
	for _, p := range source.Pieces {
		if row.Token(p.First) > span.End {
			change.RemovedPieces = append(change.RemovedPieces, p)
		}
	}
	return change, nil
}

// narrow waits for room on the disk, as there is no way back from the hand-over. The caller holds flushing and merging.
func (r *Range) narrow(ctx context.Context, change *file.Change) error {
	r.merge = nil // as after a crash
	r.showMerge()
	r.store.crashPoint(CrashBeforeNarrowing)
	for {
		err := r.commit(func(*file.Contents) *file.Change { return change })
		if err == nil {
			r.store.crashPoint(CrashAfterNarrowing)
		}
		if !errors.Is(err, ErrNoSpace) || ctx.Err() != nil {
			return err
		}
		time.Sleep(spaceRetryDelay)
	}
}

// freeShed frees some of the segments that a split has shed. The caller holds merging.
func (r *Range) freeShed() error {
	return r.commit(func(contents *file.Contents) *file.Change {
		count := min(len(contents.Shed), r.store.tuning.freedSegments())
		return &file.Change{Removed: contents.Shed[:count], Shed: slices.Clone(contents.Shed[count:])}
	})
}

// LighterSide returns the side of a token in span that has less flushed data, or else the lower one.
func (r *Range) LighterSide(span token.Span, at token.Token) token.Span {
	edition, lower, upper := r.view.Load().edition, token.Span{Start: span.Start, End: at}, token.Span{Start: at, End: span.End}
	if usedBytes(edition, upper) < usedBytes(edition, lower) {
		return upper
	}
	return lower
}

// Middle returns the token in span that divides the flushed data most evenly, and the bytes on its lighter side.
// Those are few if one partition holds nearly all. With none to go by, it is the middle of the span.
func (r *Range) Middle(span token.Span) (at token.Token, lighterBytes int64) {
	type weight struct {
		at    token.Token
		bytes int64
	}
	var weights []weight
	var total, below int64
	for _, tree := range r.view.Load().edition.Trees {
		for _, run := range tree.Runs {
			for _, s := range run.Segments {
				weights = append(weights, weight{halfway(row.Token(s.First), row.Token(s.Last)), s.Stats.Bytes})
				total += s.Stats.Bytes
			}
		}
	}
	slices.SortFunc(weights, func(a, b weight) int { return cmp.Compare(a.at, b.at) })
	at = halfway(span.Start, span.End)
	for i, w := range weights {
		below += w.bytes
		if lighter := min(below, total-below); lighter > lighterBytes && weights[i+1].at != w.at {
			at, lighterBytes = halfway(w.at, weights[i+1].at), lighter
		}
	}
	return at, lighterBytes
}

// halfway rounds down.
func halfway(low, high token.Token) token.Token { return low + token.Token(uint64(high-low)/2) }
