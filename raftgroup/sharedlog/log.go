// Package sharedlog keeps the Raft logs of many groups in one sequence of preallocated files, so that they share
// each sync. A change is visible at once and durable later, in order; AfterSync says when. The package decides
// neither what may be compacted nor what to do about damage.
//
// A failed write or sync panics: the state of the file is then unknown, and only recovery can tell it.
package sharedlog

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/api/disk"
	"flotilla/api/gather"
)

var (
	// ErrDamaged means that bytes which were once synced are now wrong or missing.
	ErrDamaged = errors.New("the log is damaged")
	// ErrNotFound means that the index is outside the group's log.
	ErrNotFound = errors.New("no such log entry")
)

// Entry is one entry of a group's log.
type Entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
}

// Options describe a log.
type Options struct {
	Dir string
	// SegmentBytes is the size to which files are preallocated. Entries of about as many bytes stay in memory.
	SegmentBytes int64
	// OnSync, if set, is told how long each frame took to write and sync.
	OnSync func(time.Duration)
	// WrapFile, if set, wraps each file as it is opened.
	WrapFile func(path string, file File) File
}

// Offset counts the bytes of frames across segments, from the oldest that Open found.
type Offset int64

// Log is the log of all groups. Its methods, and those of its groups, are safe for concurrent use.
//  1. Frames before synced are durable. At most one later frame is being written; pending follows it.
//  2. Every entry that is not yet durable is in cache.
//  3. Every entry in a group's slots lies in a segment, or is not yet durable.
type Log struct {
	options Options
	// filesMu is held to read a segment, and exclusively to retire one. It is taken before mu.
	filesMu sync.RWMutex
	// sparesMu orders the making of spares, which take consecutive sequence numbers.
	sparesMu     sync.Mutex
	nextSequence uint64

	mu           sync.Mutex
	groups       map[uint64]*Group
	segments     []*segment // oldest first; the last is being written
	spares       []*segment
	pending      *[]byte // pooled, and nil while no record waits
	pendingStart Offset
	synced       Offset
	waiters      []waiter
	cache        cache

	full       atomic.Bool
	wakeWriter gather.Signal
	needSpare  gather.Signal
	closing    chan struct{}
	workers    sync.WaitGroup
}

// Open recovers the log, or creates it. It drops a torn tail, and returns ErrDamaged for any other flaw.
func Open(options Options) (*Log, error) {
	if err := os.MkdirAll(options.Dir, 0o750); err != nil {
		return nil, err
	}
	l := &Log{
		options:    options,
		groups:     map[uint64]*Group{},
		wakeWriter: gather.NewSignal(),
		needSpare:  gather.NewSignal(),
		closing:    make(chan struct{}),
	}
	if err := errors.Join(disk.SyncDir(filepath.Dir(options.Dir)), l.recover()); err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	l.workers.Go(l.writeFrames)
	l.workers.Go(l.keepSpares)
	return l, nil
}

// Group returns a group's log, which has no base until its first Reset.
func (l *Log) Group(id uint64) *Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	g := l.groups[id]
	if g == nil {
		g = &Group{log: l, id: id}
		l.groups[id] = g
	}
	return g
}

// Full tells whether the log is living on its reserve because the disk has no room for another segment.
func (l *Log) Full() bool { return l.full.Load() }

// Exhausted tells whether the reserve, too, is in use.
func (l *Log) Exhausted() bool { return l.Full() && l.lacksSpares(1) }

// Close syncs what is pending. No other call may overlap or follow it.
func (l *Log) Close() error {
	close(l.closing)
	l.workers.Wait()
	return l.closeFiles()
}

func (l *Log) closeFiles() (err error) {
	for _, s := range append(l.segments, l.spares...) {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
