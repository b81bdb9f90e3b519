package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"flotilla/api/token"
	"flotilla/storage/file"
)

const (
	keptSuffix, childSuffix = ".kept", ".child"
	// A split must leave the node's reserve free. A rewrite may dip into it, as it is the cure for a full disk.
	splitSpareBytes, rewriteSpareBytes = 256 << 20, 32 << 20
	// uncut is where a rewrite cuts: below every key.
	uncut = token.Min
)

// successor is the files that are being written to replace a range's own: one for a rewrite, two for a split. They
// count for nothing until they are renamed, so a crash before that only loses the work.
type successor struct {
	source *openFile
	at     token.Token
	// kept holds the tokens above at. child holds the others, and is nil in a rewrite.
	kept, child *spanCopy
	advanced    time.Time
	leftBytes   atomic.Int64
}

// advance copies one step towards the files for a cut, and returns the bytes that are left. It gives up those for
// any other cut. The caller holds copying.
func (r *Range) advance(at token.Token) (leftBytes int64, err error) {
	v, err := r.hold()
	if err != nil {
		return 0, err
	}
	defer r.release(v, &err)
	defer func() {
		if err != nil {
			r.dropSuccessor()
		}
	}()

	s := r.successor.Load()
	if s == nil || s.at != at || s.source != v.file {
		r.dropSuccessor()
		if s, err = r.newSuccessor(v, at); err != nil {
			return 0, err
		}
	}
	segments := r.store.tuning.stepSegments
	leftBytes, err = s.kept.follow(v.edition, segments, nil)
	if err == nil && s.child != nil {
		var more int64
		more, err = s.child.follow(v.edition, segments, nil)
		leftBytes += more
	}
	s.advanced = time.Now()
	s.leftBytes.Store(leftBytes)
	r.store.crashPoint(CrashDuringCopy)
	return leftBytes, err
}

func (r *Range) newSuccessor(v *view, at token.Token) (s *successor, err error) {
	needed := usedBytes(v.edition) + splitSpareBytes
	if at == uncut {
		needed += rewriteSpareBytes - splitSpareBytes
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(filepath.Dir(r.path), &disk); err != nil {
		return nil, err
	}
	if free := int64(disk.Bavail) * int64(disk.Bsize); free < needed { //nolint:unconvert // their types differ by system
		return nil, fmt.Errorf("%w: a copy of %s needs %d MiB, and %d MiB are free", ErrNoSpace, r.path, needed>>20+1, free>>20)
	}
	s = &successor{source: v.file, at: at}
	r.successor.Store(s)
	if s.kept, err = r.newSpanCopy(r.path+keptSuffix, token.Span{Start: at, End: token.Max}); err == nil && at != uncut {
		s.child, err = r.newSpanCopy(r.path+childSuffix, token.Span{Start: token.Min, End: at})
	}
	return s, err
}

// dropSuccessor removes the files that were not renamed. The caller holds copying.
func (r *Range) dropSuccessor() {
	s := r.successor.Swap(nil)
	if s == nil {
		return
	}
	for _, c := range []*spanCopy{s.kept, s.child} {
		if c != nil {
			_ = errors.Join(c.close(), removeIfThere(c.path)) // the next copy or start tries again
		}
	}
	wake(r.store.mergeDue)
}

// catchUp advances until at most the newest flush is left to copy, or ctx ends. It makes at least one step.
func (r *Range) catchUp(ctx context.Context, at token.Token) (leftBytes int64, err error) {
	for {
		r.copying.Lock()
		if s := r.successor.Load(); at == uncut && s != nil && s.at != uncut {
			r.copying.Unlock()
			return 0, errSplitting
		}
		leftBytes, err = r.advance(at)
		r.copying.Unlock()
		if err != nil || leftBytes == 0 || ctx.Err() != nil {
			return leftBytes, err
		}
	}
}

// succeed runs last, which completes the files for a cut, while the range's own file cannot change. It then puts the
// kept file in its place.
func (r *Range) succeed(at token.Token, last func(*successor, *file.Edition) error) (err error) {
	r.copying.Lock()
	defer r.copying.Unlock()
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.merging.Lock()
	defer r.merging.Unlock()
	v, err := r.hold()
	if err != nil {
		return err
	}
	defer r.release(v, &err)
	s := r.successor.Load()
	if s == nil || s.at != at || s.source != v.file {
		return errSuperseded
	}
	defer r.dropSuccessor()
	if err := last(s, v.edition); err != nil {
		return err
	}
	r.store.crashPoint(CrashBeforeReplace)
	if err := file.Rename(s.kept.path, r.path); err != nil {
		r.fail(v.file, err) // it is not known which file has the name
		return err
	}
	r.store.crashPoint(CrashAfterReplace)
	r.replaceFile(s.kept)
	return nil
}

// replaceFile keeps the buffer. The caller holds flushing and merging.
func (r *Range) replaceFile(c *spanCopy) {
	old, opened := r.view.Load(), newOpenFile(c.file, c.edition)
	opened.lastRun.Store(old.file.lastRun.Load())
	r.batch.Lock()
	opened.clock.Store(int64(r.clock))
	r.show(func(v *view) { v.file, v.edition = opened, c.edition })
	r.batch.Unlock()
	if err := old.file.err(); err != nil {
		r.fail(opened, err) // the copy has the same bytes
	}
	c.edition, r.merge = nil, nil
	r.showMerge()
	old.edition.Release()
	go old.file.Retire()
}

// complete copies all that is left, and stores a state.
func (c *spanCopy) complete(source *file.Edition, state []byte) error {
	_, err := c.follow(source, math.MaxInt, append([]byte{}, state...))
	return err
}

var (
	errSplitting  = errors.New("the range is being split")
	errSuperseded = errors.New("the copy of the range's file was given up for another")
)

// Rewrite replaces the range's file with one that has no free space. Reads and writes go on. It gives way to a
// split, which frees the same space.
func (r *Range) Rewrite(ctx context.Context) error {
	_, err := r.catchUp(ctx, uncut)
	if err == nil && ctx.Err() != nil {
		r.abandon(func(s *successor) bool { return s.at == uncut })
		return ctx.Err()
	}
	if err == nil {
		err = r.succeed(uncut, func(s *successor, source *file.Edition) error { return s.kept.complete(source, source.State) })
	}
	if errors.Is(err, errSplitting) || errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

func (r *Range) abandon(unwanted func(*successor) bool) {
	r.copying.Lock()
	defer r.copying.Unlock()
	if s := r.successor.Load(); s != nil && unwanted(s) {
		r.dropSuccessor()
	}
}

// usedBytes is a little more than a new file would take for an edition.
func usedBytes(edition *file.Edition) int64 {
	used := int64(3 * len(edition.State)) // bbolt writes each beside the one before
	for _, tree := range edition.Trees {
		for _, r := range tree.Runs {
			for _, s := range r.Segments {
				if !tree.Dropped {
					used += s.Stats.Bytes + file.PageBytes + 2*int64(len(s.First)+len(s.Last))
				}
			}
		}
	}
	for _, p := range edition.Pieces {
		used += int64(p.Bytes) + file.PageBytes
	}
	return used
}
