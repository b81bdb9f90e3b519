package file

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/run"
)

// Contents is what a file holds. It never changes.
type Contents struct {
	// State and Clock are the owner's state and the range's clock at the last flush.
	State []byte
	Clock partition.Micros
	Trees map[schema.TableID]Tree
	// Pieces are the vector indexes, in the order in which they were built.
	Pieces []*Piece
	// Shed are segments that are in no run, and only wait to be removed.
	Shed []*run.Segment
}

func (c *Contents) segments() iter.Seq[*run.Segment] {
	return func(yield func(*run.Segment) bool) {
		for _, tree := range c.Trees {
			for _, r := range tree.Runs {
				for _, s := range r.Segments {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

// Tree is one table's runs, newest first.
type Tree struct {
	Runs []*run.Run
	// Dropped marks a table whose runs only wait to be removed.
	Dropped bool
	// DroppedColumns may still have cells in the runs.
	DroppedColumns []schema.ColumnID
}

// Edition is a file's contents after one commit. While anyone holds it, a read transaction keeps bbolt from
// reusing the pages of its segments.
type Edition struct {
	Contents

	file    *File
	holders atomic.Int64
	lookup  sync.Mutex // a transaction is for one goroutine at a time
	tx      *bolt.Tx
}

func (f *File) pin(contents Contents) (*Edition, error) {
	e := &Edition{Contents: contents, file: f}
	e.holders.Store(1)
	return e, f.guard(func() (err error) {
		if e.tx, err = f.db.Begin(false); err == nil {
			f.editions.Add(1)
		}
		return err
	})
}

// Hold adds a holder, unless the last one has already left.
func (e *Edition) Hold() bool {
	for {
		if holders := e.holders.Load(); holders == 0 || e.holders.CompareAndSwap(holders, holders+1) {
			return holders != 0
		}
	}
}

// Release removes a holder. Whoever got the edition from Open or Commit is one.
func (e *Edition) Release() {
	if e.holders.Add(-1) == 0 {
		_ = e.file.guard(e.tx.Rollback) // ending a read transaction fails only in a file known to be damaged
		e.file.editions.Done()
	}
}

// SegmentBytes implements run.Source. The bytes outlive this edition: a segment is alone in its bucket, so
// bbolt never moves its pages until it is deleted. Only a small bucket lives in its parent's page, and moves.
func (e *Edition) SegmentBytes(s *run.Segment) []byte {
	return e.largeValue(segmentName(s.Home()))
}

func (e *Edition) largeValue(name []byte) (data []byte) {
	e.lookup.Lock()
	defer e.lookup.Unlock()
	err := e.file.guard(func() error {
		if bucket := e.tx.Bucket(segmentsBucket).Bucket(name); bucket != nil {
			if data = bucket.Get(valueKey); bucket.Root() == 0 && len(data) < PageBytes {
				data = bytes.Clone(data)
			}
		}
		return nil
	})
	if err != nil {
		panic(run.Damage("the pages that lead to a segment make no sense"))
	}
	return data
}

// ReadAhead implements run.Source. bbolt turns the kernel's own read-ahead off, so a cold scan would
// otherwise wait for one page at a time.
func (e *Edition) ReadAhead(data []byte) {
	if len(data) < 2*PageBytes { // perhaps not in the mapping
		return
	}
	start := unsafe.Pointer(unsafe.SliceData(data))
	before := int(uintptr(start)) % os.Getpagesize()
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Add(start, -before)), before+len(data)), unix.MADV_WILLNEED) // only advice
}

// Uncache has the kernel forget a segment that was just written, and so is not yet mapped.
func (e *Edition) Uncache(s *run.Segment) {
	e.lookup.Lock()
	defer e.lookup.Unlock()
	_ = e.file.guard(func() error { // the next read reports any damage
		if bucket := e.tx.Bucket(segmentsBucket).Bucket(segmentName(s.Home())); bucket != nil && bucket.Root() != 0 {
			pages := (s.Stats.Bytes + bucketOverheadBytes + PageBytes - 1) / PageBytes
			uncache(e.file.handle, int64(bucket.Root())*PageBytes, pages*PageBytes)
		}
		return nil
	})
}

// readContents takes nothing from memory.
func (e *Edition) readContents() (contents Contents, err error) {
	e.lookup.Lock()
	defer e.lookup.Unlock()
	info, err := e.file.handle.Stat()
	if err != nil {
		return contents, err
	}
	err = e.file.guard(func() (err error) {
		if size := e.tx.Size(); info.Size() < size {
			return fmt.Errorf("%w: it was cut to %d of its %d bytes", ErrDamaged, info.Size(), size)
		}
		contents, err = readContents(e.tx)
		return err
	})
	return contents, err
}

// Size returns the bytes of the file that are in use or free for reuse.
func (e *Edition) Size() int64 { return e.tx.Size() }

// Change is one commit.
type Change struct {
	// Checkpoint says that State and Clock replace the file's.
	Checkpoint bool
	State      []byte
	Clock      partition.Micros
	// Trees replace those of their tables. They gain just the segments in Added, and lose those in Removed.
	Trees   map[schema.TableID]Tree
	Added   []run.Built
	Removed []*run.Segment
	// Shed, unless nil, replaces the file's. A segment may leave its tree for there, and is Removed from there.
	Shed []*run.Segment
	// Pieces that no longer serve a run go without being listed.
	AddedPieces   []BuiltPiece
	RemovedPieces []*Piece
}

// Commit makes a change to the newest edition durable, and returns the next one.
func (f *File) Commit(newest *Edition, change *Change) (*Edition, error) {
	contents := newest.Contents
	if change.Checkpoint {
		contents.State, contents.Clock = change.State, change.Clock
	}
	if change.Shed != nil {
		contents.Shed = change.Shed
	}
	contents.Trees = maps.Clone(contents.Trees)
	for id, tree := range change.Trees {
		if contents.Trees[id] = tree; len(tree.Runs) == 0 {
			delete(contents.Trees, id)
		}
	}
	err := f.guard(func() error {
		return f.db.Update(func(tx *bolt.Tx) error { return writeChange(tx, change, &contents) })
	})
	if f.canRetry(err, newest) {
		return nil, fmt.Errorf("%w: %w", ErrNoSpace, err)
	} else if err != nil {
		return nil, err
	}
	return f.pin(contents)
}
