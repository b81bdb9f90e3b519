package storage

import (
	"errors"
	"io"
	"sync"

	"flotilla/storage/file"
)

// Snapshot is the file as of one flush. Close it soon: the file reuses no space meanwhile.
type Snapshot struct {
	State []byte
	Size  int64

	edition *file.Edition
	closing sync.Once
}

// Snapshot pins the durable content.
func (r *Range) Snapshot() (*Snapshot, error) {
	v, err := r.hold()
	if err != nil {
		return nil, err
	}
	return &Snapshot{State: v.edition.State, Size: v.edition.Size(), edition: v.edition}, nil
}

// WriteTo writes Size bytes, which are a range's file. It checks nothing: the receiver calls Verify.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) { return s.edition.WriteTo(w) }

// Close releases the snapshot.
func (s *Snapshot) Close() error {
	s.closing.Do(s.edition.Release)
	return nil
}

// Scrub checks every checksum of the range's file, and fails the range if one is wrong.
func (r *Range) Scrub() error {
	v, err := r.hold()
	if err != nil {
		return err
	}
	defer r.release(v, &err)
	err = v.edition.Verify()
	return err
}

// Verify checks every checksum of a file that is not open, syncs it, and returns its state.
func Verify(path string) (state []byte, err error) { return file.Verify(path) }

// Install, outside a batch, renames a staged file that passed Verify over the range's own, and drops the
// buffer. It also revives a failed range. The owner takes up the new State in restore, which runs before any
// flush can: one that came first would store the owner's old state with the new rows.
func (r *Range) Install(staged string, restore func() error) error {
	return r.quiet(func() error {
		old := r.view.Load()
		if errors.Is(old.file.err(), ErrClosed) {
			return ErrClosed
		}
		f, edition, err := file.OpenExisting(staged)
		if err != nil {
			return err
		}
		r.store.crashPoint(CrashBeforeInstall)
		if err := file.Rename(staged, r.path); err != nil {
			r.fail(old.file, err) // it is not known which file has the name
			edition.Release()
			return errors.Join(err, f.Close())
		}
		r.store.crashPoint(CrashAfterInstall)
		r.start(f, edition)
		r.showMerge()
		r.endFlush()
		r.store.free(r.takeActiveBytes())
		wake(r.store.mergeDue)

		old.edition.Release()
		go old.file.Retire()
		if err = restore(); err != nil {
			r.fail(r.view.Load().file, err)
		}
		return err
	})
}
