// Package run writes and reads sorted runs: one table's entries in key order, cut into segments of
// checksummed blocks. It does no I/O: a segment is a byte slice that the file keeps.
//
// Reading panics with a Damage when a check fails, which keeps error paths out of the inner loops.
// Whoever reads recovers it.
package run

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"sort"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Damage is what a read panics with when stored bytes are not those that were written.
type Damage string

func damaged(format string, args ...any) Damage { return Damage(fmt.Sprintf(format, args...)) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the checksum of everything in a range's file.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// ID names a run within its file.
type ID struct {
	Table  schema.TableID
	Number uint64
}

// Run is a table's entries from one flush or merge. It never changes: a merge step makes new Runs.
//  1. Segments is not empty, ascends by key, and is numbered without gaps.
//  2. Keys below Floor do not count: a merge has moved them to another run.
type Run struct {
	ID       ID
	Segments []*Segment
	Floor    []byte
	// Stats sums those of the segments.
	Stats Stats

	lastPositions []uint64 // of each segment, side by side so that a search touches little memory
	mixed         bool     // the segments differ in their Coverage
}

// New returns the run of these segments, or nil if there are none.
func New(id ID, segments []*Segment, floor []byte) *Run {
	if len(segments) == 0 {
		return nil
	}
	r := &Run{ID: id, Segments: segments, Floor: floor, lastPositions: make([]uint64, len(segments))}
	for i, s := range segments {
		r.lastPositions[i] = row.Position(s.Last)
		r.Stats.add(&s.Stats)
		r.mixed = r.mixed || s.Coverage != segments[0].Coverage
	}
	return r
}

// Covers reports whether each segment has the postings of just these indexes.
func (r *Run) Covers(indexes term.Coverage) bool {
	return !r.mixed && r.Segments[0].Coverage == indexes
}

// From returns what is left of the run at and after floor, which may be nil, and the segments that go.
func (r *Run) From(floor []byte) (rest *Run, gone []*Segment) {
	if bytes.Compare(floor, r.Floor) < 0 {
		return r, nil
	}
	first := r.Search(floor)
	return New(r.ID, r.Segments[first:], floor), r.Segments[:first]
}

// Start returns a key that is at or before the run's first, and after any that no longer counts.
func (r *Run) Start() []byte {
	if first := r.Segments[0].First; bytes.Compare(first, r.Floor) > 0 {
		return first
	}
	return r.Floor
}

// Search returns the index of the first segment that ends at or after key, or the number of segments.
func (r *Run) Search(key []byte) int {
	position := row.Position(key)
	return sort.Search(len(r.Segments), func(i int) bool {
		if last := r.lastPositions[i]; last != position {
			return last > position
		}
		return bytes.Compare(r.Segments[i].Last, key) >= 0
	})
}

// MayHold reports whether the run may have this key, which the probe asks for. Given a prefix and its
// PartitionProbe, it reports whether the run may have any key of the partition.
func (r *Run) MayHold(source Source, key []byte, probe Probe) bool {
	i := r.Search(key)
	switch {
	case i == len(r.Segments):
		return false
	case r.Segments[i].Stats.Entries == 1: // a large row, whose filter would take a read from the disk
		return r.lastPositions[i] == row.Position(key)
	}
	return r.Segments[i].load(source).filter.mayHold(probe)
}

// Stats describes entries to those who decide what to read and merge.
type Stats struct {
	Bytes, Entries, Partitions int64
	// Intervals counts the partitions with range or partition deletes.
	Intervals int64
	// Deletes estimates how many rows of older runs these entries delete or overwrite.
	Deletes int64
	// Mortal entries are all gone at LastPurge, and Expiring ones have lost values by LastExpiry.
	Mortal, Expiring      int64
	LastPurge, LastExpiry row.Seconds
	// Half of them are by these times, so that a few long TTLs do not hide many short ones. Only a segment has these.
	HalfPurge, HalfExpiry row.Seconds
	Horizon               row.Horizon
	Bounds                Bounds
	// Newest is at least the highest timestamp.
	Newest partition.Micros
}

func (s *Stats) add(other *Stats) {
	s.Bytes += other.Bytes
	s.Entries += other.Entries
	s.Partitions += other.Partitions
	s.Intervals += other.Intervals
	s.Deletes += other.Deletes
	s.Mortal += other.Mortal
	s.Expiring += other.Expiring
	s.LastPurge, s.LastExpiry = max(s.LastPurge, other.LastPurge), max(s.LastExpiry, other.LastExpiry)
	s.Newest = max(s.Newest, other.Newest)
	s.Bounds.widen(&other.Bounds)
	s.Horizon.Widen(other.Horizon)
}
