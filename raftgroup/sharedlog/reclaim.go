package sharedlog

import (
	"errors"
	"os"
	"slices"
	"sort"

	"flotilla/api/disk"
)

// Size returns the bytes of frames that the log holds.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(l.synced - l.segments[0].start)
}

// Oldest returns, for each group with entries in the oldest segment, the index through which it must compact
// to leave that segment.
func (l *Log) Oldest() map[uint64]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := map[uint64]uint64{}
	if len(l.segments) > 1 {
		for id, g := range l.groups {
			if n := g.slotsBefore(l.segments[1].start); n > 0 {
				oldest[id] = g.base + uint64(n)
			}
		}
	}
	return oldest
}

func (g *Group) slotsBefore(offset Offset) int {
	return sort.Search(len(g.slots), func(i int) bool { return g.slots[i].offset >= offset })
}

// Reclaim retires the oldest segment and tells whether it could. A group that is still in that segment, such as
// one that has no leader to commit its tail, is copied to the end of the log if it is small. Calls must not overlap.
func (l *Log) Reclaim() (bool, error) {
	l.mu.Lock()
	ok, err := l.vacateOldest()
	if !ok {
		l.mu.Unlock()
		return false, err
	}
	l.unlockAndSync(l.end())

	l.filesMu.Lock()
	l.mu.Lock()
	retired := l.segments[0]
	l.segments = slices.Clone(l.segments[1:])
	l.mu.Unlock()
	l.filesMu.Unlock()

	if err := retired.file.Close(); err != nil {
		return false, err
	}
	// Keeping more than the spares wanted means that a log of steady size never creates a file.
	if retired.size == l.options.SegmentBytes && l.lacksSpares(wantedSpares+2) {
		defer l.needSpare.Notify()
		return true, l.adoptSpare(retired.path, retired.size)
	}
	return true, errors.Join(os.Remove(retired.path), disk.SyncDir(l.options.Dir))
}

// vacateOldest writes again all that recovery would miss without the oldest segment. The caller holds mu, so it
// all lands in one frame.
func (l *Log) vacateOldest() (bool, error) {
	if len(l.segments) < 2 {
		return false, nil
	}
	var stragglers []*Group
	budget := l.options.SegmentBytes / 2
	for _, g := range l.groups {
		if g.slotsBefore(l.segments[1].start) == 0 {
			continue
		}
		stragglers = append(stragglers, g)
		for _, s := range g.slots {
			if budget -= int64(s.size); budget < 0 {
				return false, nil
			}
		}
	}
	for _, g := range stragglers {
		if err := g.relocate(); err != nil {
			return false, err
		}
	}
	for _, g := range l.groups {
		if g.hasBase {
			g.write(kindCompact, Entry{Index: g.base, Term: g.baseTerm})
		}
	}
	return true, nil
}

func (g *Group) relocate() (err error) {
	entries := make([]Entry, len(g.slots))
	for i := range entries {
		read, _ := g.reader(g.base + 1 + uint64(i))
		if entries[i], err = read(); err != nil {
			return err
		}
	}
	g.write(kindReset, Entry{Index: g.base, Term: g.baseTerm})
	for _, entry := range entries {
		g.write(kindEntry, entry)
	}
	return nil
}
