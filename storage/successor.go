package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"flotilla/api/disk"
	"flotilla/api/token"
	"flotilla/storage/file"
)

const (
	successorSuffix = ".next"
	// A split must leave the node's reserve free. A rewrite may dip into it, as it is the cure for a full disk.
	splitSpareBytes, rewriteSpareBytes = 256 << 20, 32 << 20
)

var (
	errSplitting  = errors.New("the range is being split")
	errSuperseded = errors.New("the copy of the range's file was given up for another")
)

// successor is the file that is being written beside a range's own: all of it for a rewrite, and the child's span for
// a split. It counts for nothing until it is renamed, so a crash before that only loses the work.
type successor struct {
	*spanCopy
	source     *openFile
	totalBytes int64
	leftBytes  atomic.Int64
	advanced   time.Time
}

func (s *successor) isSplit() bool { return s.span != token.Ring }

func (s *successor) follows(v *view, span token.Span) bool {
	return s != nil && s.span == span && s.source == v.file
}

// advance copies one step of a span, and returns the bytes that are left. It gives up the copy of any other span.
// The caller holds copying.
func (r *Range) advance(span token.Span) (leftBytes int64, err error) {
	v, err := r.hold()
	if err != nil {
		return 0, err
	}
	defer r.release(v, &err)
	s := r.successor.Load()
	if !s.follows(v, span) {
		r.dropSuccessor()
		if s, err = r.newSuccessor(v, span); err != nil {
			return 0, err
		}
		r.successor.Store(s)
	}
	if leftBytes, err = s.follow(v.edition, r.store.tuning.stepSegments, nil); err != nil {
		r.dropSuccessor()
		return 0, err
	}
	s.advanced = time.Now()
	s.leftBytes.Store(leftBytes)
	r.store.crashPoint(CrashDuringCopy)
	return leftBytes, nil
}

func (r *Range) newSuccessor(v *view, span token.Span) (s *successor, err error) {
	s = &successor{source: v.file, totalBytes: usedBytes(v.edition, span)}
	needed := s.totalBytes + splitSpareBytes
	if span == token.Ring {
		needed = s.totalBytes + rewriteSpareBytes
	}
	if free, _, err := disk.Space(filepath.Dir(r.path)); err != nil {
		return nil, err
	} else if free < needed {
		return nil, fmt.Errorf("%w: a copy of %s needs %d MiB, and %d MiB are free", ErrNoSpace, r.path, needed>>20+1, free>>20)
	}
	s.spanCopy, err = r.newSpanCopy(r.path+successorSuffix, span)
	return s, err
}

// dropSuccessor removes the file, unless it was renamed. The caller holds copying.
func (r *Range) dropSuccessor() {
	if s := r.successor.Swap(nil); s != nil {
		_ = errors.Join(s.close(), os.RemoveAll(s.path)) // the next copy or start tries again
		wake(r.store.mergeDue)
	}
}

func (r *Range) abandon(unwanted func(*successor) bool) {
	r.copying.Lock()
	defer r.copying.Unlock()
	if s := r.successor.Load(); s != nil && unwanted(s) {
		r.dropSuccessor()
	}
}

// catchUp advances until at most the newest flush is left to copy, or ctx ends. It makes at least one step.
func (r *Range) catchUp(ctx context.Context, span token.Span) (leftBytes int64, err error) {
	for {
		r.copying.Lock()
		if s := r.successor.Load(); span == token.Ring && s != nil && s.isSplit() {
			r.copying.Unlock()
			return 0, errSplitting
		}
		leftBytes, err = r.advance(span)
		r.copying.Unlock()
		if err != nil || leftBytes == 0 || ctx.Err() != nil {
			return leftBytes, err
		}
	}
}

// succeed runs the last step of a span's copy, while the range's own file cannot change.
func (r *Range) succeed(span token.Span, last func(*successor, *view) error) (err error) {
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
	if !s.follows(v, span) {
		return errSuperseded
	}
	defer r.dropSuccessor()
	return last(s, v)
}

// usedBytes is a little more than a new file would take for an edition's keys in a span.
func usedBytes(edition *file.Edition, span token.Span) int64 {
	used := int64(3 * len(edition.State)) // bbolt writes each beside the one before
	for _, tree := range edition.Trees {
		for _, r := range tree.Runs {
			for _, s := range r.Segments {
				if !tree.Dropped && meets(span, s) {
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
