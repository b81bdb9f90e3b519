package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"flotilla/api/token"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

// PrepareSplit copies the file's two halves until they have all that was flushed, or ctx ends. It returns the bytes
// that are left to copy. The halves are dropped if it is not called again, or Split, within half a minute.
func (r *Range) PrepareSplit(ctx context.Context, at token.Token) (leftBytes int64, err error) {
	return r.catchUp(ctx, at)
}

// AbandonSplit drops what PrepareSplit has copied.
func (r *Range) AbandonSplit() { r.abandon(func(s *successor) bool { return s.at != uncut }) }

// Split describes the division of a range. The child gets the tokens up to At, and the range keeps those above.
type Split struct {
	At                    token.Token
	KeptState, ChildState []byte
	// HandOver runs when both halves are on disk, before the range's own file is replaced and while nothing can
	// flush. It calls move, unless the child has a file already, and then takes up KeptState: from then on, reads
	// may miss the child's rows.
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
	if err != nil && (!errors.Is(err, ErrNoSpace) || ctx.Err() != nil) {
		r.fail(r.view.Load().file, cmp.Or(ctx.Err(), err))
	}
	return err
}

func (r *Range) divide(ctx context.Context, split Split) error {
	if s := r.successor.Load(); s == nil || s.at != split.At || s.leftBytes.Load() > 0 || s.source != r.view.Load().file {
		if _, err := r.catchUp(ctx, split.At); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return r.succeed(split.At, func(s *successor, source *file.Edition) error {
		var halves errgroup.Group // side by side, as the range's writes wait
		halves.Go(func() error { return s.kept.complete(source, split.KeptState) })
		halves.Go(func() error { return errors.Join(s.child.complete(source, split.ChildState), s.child.close()) })
		if err := halves.Wait(); err != nil {
			return err
		}
		r.store.crashPoint(CrashBeforeHandOver)
		return split.HandOver(func(path string) error { return file.Rename(s.child.path, path) })
	})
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

// StoredBytes returns the size of the range's runs, without the file's free space.
func (r *Range) StoredBytes() (bytes int64) {
	for _, tree := range r.view.Load().edition.Trees {
		for _, run := range tree.Runs {
			bytes += run.Stats.Bytes
		}
	}
	return bytes
}
