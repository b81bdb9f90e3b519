package storage

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/file"
)

// Hooks connect a range to its owner. Any may be nil. They must not call Begin, Flush, Install or Close, nor
// take a lock that is held around such a call.
type Hooks struct {
	// Checkpoint returns the state to store with a flush, in memory that storage keeps. It runs, on any
	// goroutine, between two batches.
	Checkpoint func() []byte
	// Durable reports that a state, and every batch before it, is on disk.
	Durable func(state []byte)
	// Failed reports, once for each file and on its own goroutine, damage (ErrDamaged) or an I/O error. A full
	// disk is neither.
	Failed func(error)
	// Table returns a table's descriptor as of the last batch, or nil. Indexes are built to match it.
	Table func(schema.TableID) *schema.Table
}

// Range is one range's rows.
type Range struct {
	store *Store
	path  string
	hooks Hooks

	// The locks, in the order in which they are taken. Reads take none.
	copying    sync.Mutex // one step of a split or rewrite at a time
	flushing   sync.Mutex // one flush at a time
	merging    sync.Mutex // one merge step at a time
	batch      sync.Mutex // held from Begin to End
	committing sync.Mutex // one new edition at a time
	showing    sync.Mutex // one new view at a time

	view        atomic.Pointer[view]
	activeBytes atomic.Int64

	// clock is the latest time of any command. It decides when grace ends, and is guarded by batch.
	clock partition.Micros
	// merge is the merge under way, and is guarded by merging.
	merge     *merge
	mergeTask atomic.Pointer[Task]
	// successor is the split or rewrite under way, and is changed under copying.
	successor atomic.Pointer[successor]
	upkeep    upkeep
	// unwritten is the flush under way, and is guarded by flushing. It outlasts a call only while stalled is set.
	unwritten *checkpoint
	stalled   atomic.Bool
}

// Open opens a range's file, or creates it. After ErrDamaged, remove the file and open again.
func (s *Store) Open(path string, hooks Hooks) (*Range, error) {
	if err := os.RemoveAll(path + successorSuffix); err != nil {
		return nil, err
	}
	f, edition, err := file.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Range{store: s, path: path, hooks: hooks}
	r.start(f, edition)
	s.add(r)
	wake(s.mergeDue)
	return r, nil
}

// start makes a file the range's own, with an empty buffer.
func (r *Range) start(f *file.File, edition *file.Edition) {
	r.clock, r.merge = edition.Clock, nil
	r.view.Store(&view{file: newOpenFile(f, edition), edition: edition, active: &generation{}})
}

// State returns the durable state, which is empty in a new file. The caller must not change it.
func (r *Range) State() []byte { return r.view.Load().edition.State }

// Begin starts a batch. It waits while flushes are far behind.
func (r *Range) Begin() {
	r.store.awaitMemory()
	r.batch.Lock()
}

// End ends the batch and shows it to readers: answer clients only after it.
func (r *Range) End() {
	v := r.view.Load()
	v.file.clock.Store(int64(r.clock))
	v.active.Publish()
	bytes := int64(v.active.Bytes())
	if grown := bytes - r.activeBytes.Load(); grown != 0 {
		r.activeBytes.Store(bytes)
		r.store.activeBytes.Add(grown)
		r.store.heldBytes.Add(grown)
		if r.store.needsFlush(bytes) {
			wake(r.store.flushDue)
		}
	}
	r.batch.Unlock()
}

// takeActiveBytes stops counting the buffer as one that takes writes. The caller holds batch, and later
// frees the bytes.
func (r *Range) takeActiveBytes() int64 {
	bytes := r.activeBytes.Swap(0)
	r.store.activeBytes.Add(-bytes)
	return bytes
}

// Backlogged reports whether new proposals should wait for flushes or merges. It is cheap. A range that has
// taken few writes is not held back for the sake of busy ones.
func (r *Range) Backlogged() bool {
	s, bytes := r.store, r.activeBytes.Load()
	return bytes > s.budget/3 || (bytes > s.budget/64 && s.heldBytes.Load() > s.budget) || r.view.Load().crowded
}

// Err returns why the range serves nothing, or nil.
func (r *Range) Err() error { return r.view.Load().file.err() }

// fail stops a file from being served. The owner hears nothing of one that has been replaced, which a long read may hold.
func (r *Range) fail(f *openFile, cause error) {
	if f.failure.CompareAndSwap(nil, &cause) && r.hooks.Failed != nil && f == r.view.Load().file {
		go r.hooks.Failed(cause)
	}
}

// quiet runs change while no batch, flush or merge step runs.
func (r *Range) quiet(change func() error) error {
	for _, lock := range []*sync.Mutex{&r.flushing, &r.merging, &r.batch} {
		lock.Lock()
		defer lock.Unlock()
	}
	return change()
}

// Close closes the file without flushing. It waits for reads, hashes and snapshots to end.
func (r *Range) Close() error { return r.close((*file.File).Close) }

// Remove is Close, and then deletes the file.
func (r *Range) Remove() error {
	return r.close(func(f *file.File) error {
		defer f.Retire()
		return os.Remove(r.path)
	})
}

func (r *Range) close(release func(*file.File) error) error {
	var last *view
	err := r.quiet(func() error {
		if last = r.view.Load(); errors.Is(last.file.err(), ErrClosed) {
			return ErrClosed
		}
		last.file.failure.Store(&ErrClosed)
		r.show(func(v *view) { v.active, v.frozen = &generation{}, nil })
		r.store.remove(r)
		r.endFlush()
		r.store.free(r.takeActiveBytes())
		return nil
	})
	if err != nil {
		return nil // closed before
	}
	r.abandon(func(*successor) bool { return true })
	last.edition.Release()
	return release(last.file.File)
}
