package storage

import (
	"context"
	"errors"

	"flotilla/api/disk"
	"flotilla/api/token"
)

// Rewrite replaces the range's file with one that has no free space. Reads and writes go on. It gives way to a split.
func (r *Range) Rewrite(ctx context.Context) error {
	_, err := r.catchUp(ctx, token.Ring)
	if err == nil && ctx.Err() != nil {
		r.abandon(func(s *successor) bool { return !s.isSplit() })
		return ctx.Err()
	}
	if err == nil {
		err = r.succeed(token.Ring, r.replaceFile)
	}
	if errors.Is(err, errSplitting) || errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

// replaceFile completes a copy, and puts it in the place of the range's file. The buffer stays.
func (r *Range) replaceFile(s *successor, old *view) error {
	if err := s.complete(old.edition, old.edition.State); err != nil {
		return err
	}
	if err := disk.Rename(s.path, r.path); err != nil {
		r.fail(old.file, err) // it is not known which file has the name
		return err
	}
	opened := newOpenFile(s.file, s.edition)
	opened.lastRun.Store(old.file.lastRun.Load())
	r.batch.Lock()
	opened.clock.Store(int64(r.clock))
	r.show(func(v *view) { v.file, v.edition = opened, s.edition })
	r.batch.Unlock()
	if err := old.file.err(); err != nil {
		r.fail(opened, err) // the copy has the same bytes
	}
	s.edition, r.merge = nil, nil
	r.showMerge()
	old.edition.Release()
	go old.file.Retire()
	return nil
}
