package storage

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"flotilla/storage/file"
	"flotilla/storage/run"
)

const defaultMemoryBytes = 64 << 20

// The points at which Options.CrashPoint is called.
const (
	CrashBeforeFlush   = "storage-before-flush"
	CrashAfterFlush    = "storage-after-flush" // durable, but the owner has not been told
	CrashDuringMerge   = "storage-during-merge"
	CrashBeforeInstall = "storage-before-install"
	CrashAfterInstall  = "storage-after-install"
	// A split passes these in order, and a rewrite the first.
	CrashDuringCopy      = "storage-during-copy"
	CrashBeforeHandOver  = "storage-before-hand-over"
	CrashBeforeNarrowing = "storage-before-narrowing"
	CrashAfterNarrowing  = "storage-after-narrowing"
)

// Options configure a Store. The zero value is right for a node.
type Options struct {
	// MemoryBytes is for all write buffers together. The block cache takes up to half as much again.
	MemoryBytes int
	// CrashPoint, unless nil, is called at named points, where a test may end the process.
	CrashPoint func(name string)
}

// tuning is what tests shrink, so that few rows make many blocks, segments and merge steps.
type tuning struct {
	run.Sizes
	// A merge step is one transaction, which a flush of that range may have to wait for.
	stepSegments, stepEntries int
	// A read that passes this many dead rows in a row remembers where they are.
	gapRows int
	// A piece of short vectors is bounded by their number, which sets the time of its build.
	pieceVectors int
	// Filtering this many rows of a partition costs about as much as asking an index.
	unindexedRows int
}

// freedSegments is how many one step frees, which is far cheaper than merging them.
func (t *tuning) freedSegments() int { return 16 * t.stepSegments }

var defaultTuning = tuning{
	BlockBytes:    4 << 10,
	SegmentBytes:  file.SegmentBytes,
	stepSegments:  16,
	stepEntries:   500_000,
	gapRows:       16,
	pieceVectors:  1 << 17,
	unindexedRows: 128,
}

// Store runs the flushes and merges of a node's ranges under one memory budget.
type Store struct {
	budget     int64
	crashPoint func(name string)
	tuning     tuning
	cache      *run.Cache

	// activeBytes is in the buffers that take writes. heldBytes adds those being flushed.
	activeBytes, heldBytes atomic.Int64
	flushes, mergeSteps    workCounter
	// resting is set for a moment after the disk was found full.
	resting atomic.Bool

	mu     sync.Mutex
	freed  sync.Cond // heldBytes fell
	ranges []*Range  // replaced, never changed

	flushDue, mergeDue, vectorsDue chan struct{}
	closed                         chan struct{}
	workers                        sync.WaitGroup
}

// NewStore starts a store.
func NewStore(options Options) *Store {
	s := newStore(options, defaultTuning)
	s.start()
	return s
}

func (s *Store) start() {
	s.workers.Go(func() { s.work(s.flushDue, s.flushOne) })
	s.workers.Go(func() { s.work(s.mergeDue, s.mergeRound) })
	s.workers.Go(func() { s.work(s.vectorsDue, s.vectorRound) })
	s.workers.Go(s.keepUp)
}

func newStore(options Options, tuning tuning) *Store {
	budget := cmp.Or(options.MemoryBytes, defaultMemoryBytes)
	s := &Store{
		budget:     int64(budget),
		crashPoint: options.CrashPoint,
		tuning:     tuning,
		cache:      run.NewCache(budget / 2),
		flushDue:   make(chan struct{}, 1),
		mergeDue:   make(chan struct{}, 1),
		vectorsDue: make(chan struct{}, 1),
		closed:     make(chan struct{}),
	}
	s.freed.L = &s.mu
	if s.crashPoint == nil {
		s.crashPoint = func(string) {}
	}
	return s
}

// Close stops the background work. Close the ranges first.
func (s *Store) Close() {
	close(s.closed)
	s.workers.Wait()
}

// work calls step whenever it is due, until it reports that nothing is left to do.
func (s *Store) work(due chan struct{}, step func() bool) {
	for {
		select {
		case <-s.closed:
			return
		case <-due:
			if !s.resting.Load() && step() {
				wake(due)
			}
		}
	}
}

func wake(due chan struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

func (s *Store) openRanges() []*Range {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ranges
}

func (s *Store) add(r *Range) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranges = append(slices.Clone(s.ranges), r)
}

func (s *Store) remove(r *Range) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranges = slices.DeleteFunc(slices.Clone(s.ranges), func(other *Range) bool { return other == r })
}

// needsFlush holds one buffer to a quarter of the budget, which bounds a flush's transaction, and leaves
// another quarter for the writes that arrive meanwhile.
func (s *Store) needsFlush(bufferBytes int64) bool {
	return bufferBytes > s.budget/4 || (bufferBytes > 0 && s.activeBytes.Load() > s.budget/4*3)
}

// flushOne flushes the largest buffer, as large runs need the fewest merges.
func (s *Store) flushOne() bool {
	var largest *Range
	var largestBytes int64
	for _, r := range s.openRanges() {
		if r.stalled.Load() || r.view.Load().active.overread() {
			_ = r.Flush()
			return true
		}
		if bytes := r.activeBytes.Load(); bytes > largestBytes {
			largest, largestBytes = r, bytes
		}
	}
	if !s.needsFlush(largestBytes) {
		return false
	}
	_ = largest.Flush() // the range reports its own failure
	return true
}

// mergeRound gives each range one step, so that a long merge starves no other.
func (s *Store) mergeRound() (worked bool) {
	for _, r := range s.openRanges() {
		worked = r.mergeStep() || worked
	}
	return worked
}

// awaitMemory is for followers, whose writes no admission control has seen. It does not wait for a full disk, which
// would stop reads too: the owner takes no new writes then.
func (s *Store) awaitMemory() {
	over := func() bool { return s.heldBytes.Load() > s.budget+s.budget/4 }
	if !over() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for over() && !anyStalled(s.ranges) {
		s.freed.Wait()
	}
}

func (s *Store) free(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heldBytes.Add(-bytes)
	s.freed.Broadcast()
}
