package storage

import (
	"errors"
	"io"
	"sync"

	"flotilla/api/disk"
	"flotilla/storage/file"
)

// Snapshot is a range's durable content as of one flush. Close it soon: the file reuses no space meanwhile.
type Snapshot struct {
	State []byte

	owner   *Range
	view    *view
	stream  *file.Stream
	failure error
	closing sync.Once
}

// Snapshot pins the durable content.
func (r *Range) Snapshot() (*Snapshot, error) {
	v, err := r.hold()
	if err != nil {
		return nil, err
	}
	stream, err := v.edition.Stream()
	if err != nil {
		r.release(v, &err)
		return nil, err
	}
	return &Snapshot{State: v.edition.State, owner: r, view: v, stream: stream}, nil
}

// Size returns the number of bytes that WriteTo writes.
func (s *Snapshot) Size() int64 { return s.stream.Size() }

// WriteTo writes what Stage takes. It checks every checksum on the way.
func (s *Snapshot) WriteTo(w io.Writer) (written int64, err error) {
	written, s.failure = s.stream.WriteTo(w)
	return written, s.failure
}

// Close releases the snapshot, and fails the range if WriteTo met damage.
func (s *Snapshot) Close() error {
	s.closing.Do(func() { s.owner.release(s.view, &s.failure) })
	return nil
}

// Stage makes a range's file at path from what a Snapshot wrote, checks every checksum in it, and syncs it.
func Stage(path string, snapshot io.Reader) error { return file.Receive(path, snapshot) }

// Install, outside a batch, renames a file that Stage made over the range's own, and drops the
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
		if err := disk.Rename(staged, r.path); err != nil {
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
