// Package file keeps a range's sorted runs and its owner's state in one bbolt file, and changes them
// atomically. It decides nothing: what to flush and merge is up to package storage.
package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"flotilla/api/disk"
	"flotilla/storage/run"
)

// ErrDamaged means that a file failed a check.
var ErrDamaged = errors.New("the range's file is damaged")

// ErrNoSpace means that a commit found the disk full. The file is as it was, and the commit may be tried again.
var ErrNoSpace = errors.New("the disk is full")

const (
	// Readers keep pointers into the mapping, and a remap would wait for them for ever. So the file is mapped
	// once, far beyond the size at which a range splits, and may not outgrow that.
	mappedBytes = 128 << 30
	// The file grows by this much at a time. bbolt's 16 MiB would be most of a small range.
	growthBytes = 512 << 10
	// PageBytes is fixed so that segments fill their pages on any machine.
	PageBytes = 4096
	// SegmentBytes is the most that fits in 64 pages beside bbolt's headers. When segments are all of one
	// size, each fits the hole that another left.
	SegmentBytes        = 64*PageBytes - bucketOverheadBytes
	bucketOverheadBytes = 64
)

// File is an open range file.
type File struct {
	db     *bolt.DB
	handle *os.File
	// wedged is set when bbolt has panicked, perhaps holding a lock. It is then never called again.
	wedged atomic.Bool
	// editions counts those that are held.
	editions sync.WaitGroup
}

// Open opens a file, which it creates if there is none, and returns its present edition.
func Open(path string) (*File, *Edition, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, nil, fmt.Errorf("create %s: %w", path, err)
		}
	}
	return OpenExisting(path)
}

// OpenExisting is Open for a file that must be there.
func OpenExisting(path string) (*File, *Edition, error) {
	f := &File{}
	edition, err := f.open(path)
	if err != nil {
		_ = f.Close() // the first error says more
		return nil, nil, fmt.Errorf("open %s: %w", path, err)
	}
	return f, edition, nil
}

// create works under another name, so that a file under the real one is always whole.
func create(path string) error {
	temporary := path + ".new"
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bolt.Open(temporary, 0o600, &bolt.Options{PageSize: PageBytes, NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(initialize), db.Sync(), db.Close()); err != nil {
		return err
	}
	return disk.Rename(temporary, path)
}

func (f *File) open(path string) (edition *Edition, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() < 4*PageBytes { // bbolt would take an empty file for a new one
		return nil, fmt.Errorf("%w: it has only %d bytes", ErrDamaged, info.Size())
	}
	err = f.guard(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout:         time.Nanosecond, // 0 would wait for the lock for ever
			FreelistType:    bolt.FreelistMapType,
			NoStatistics:    true,
			InitialMmapSize: mappedBytes,
			MaxSize:         mappedBytes - PageBytes,
			OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
				f.handle, err = os.OpenFile(name, flag, mode)
				return f.handle, err
			},
		})
		return err
	})
	switch {
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errors.New("the file is in use")
	case err != nil:
		return nil, err
	}
	f.db.AllocSize = growthBytes
	if edition, err = f.pin(Contents{}); err != nil {
		return nil, err
	}
	if edition.Contents, err = edition.readContents(); err != nil {
		edition.Release()
		return nil, err
	}
	return edition, nil
}

// Close waits until every edition is released, and closes the file.
func (f *File) Close() error {
	if !f.wedged.Load() {
		f.editions.Wait() // bbolt would wait too, but with a lock that keeps each reader from leaving before the last
	}
	if f.wedged.Load() && f.handle != nil {
		// The mapping stays, as readers may still use it, and would keep the lock alive.
		return errors.Join(unix.Flock(int(f.handle.Fd()), unix.LOCK_UN), f.handle.Close())
	}
	if f.db == nil {
		return nil
	}
	return f.db.Close()
}

// canRetry reports whether a commit failed for want of space, and before bbolt's commit point.
func (f *File) canRetry(err error, before *Edition) (untouched bool) {
	if disk.IsFull(err) {
		_ = f.guard(func() error {
			return f.db.View(func(tx *bolt.Tx) error {
				untouched = tx.ID() == before.tx.ID()
				return nil
			})
		})
	}
	return untouched
}

// guard runs calls to bbolt, which panics or faults on pages that make no sense.
func (f *File) guard(call func() error) (err error) {
	if f.wedged.Load() {
		return ErrDamaged
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.wedged.Store(true)
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return call()
}

// Recover turns a failed checksum, or a fault in a file that was cut short, into ErrDamaged. Whoever reads
// segments begins with
//
//	defer file.Recover(&err, debug.SetPanicOnFault(true))
func Recover(err *error, panickedOnFault bool) {
	debug.SetPanicOnFault(panickedOnFault)
	switch cause := recover().(type) {
	case nil:
	case run.Damage:
		*err = fmt.Errorf("%w: %s", ErrDamaged, cause)
	case interface{ Addr() uintptr }:
		*err = fmt.Errorf("%w: part of it cannot be read", ErrDamaged)
	default:
		panic(cause)
	}
}
