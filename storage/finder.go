package storage

import (
	"bytes"
	"slices"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// runCursors is a supply of cursors, each of which keeps the memory of the block that it last decoded.
type runCursors []*run.Cursor

func (c *runCursors) open(i int, s *sources, r *run.Run) *run.Cursor {
	cursor := supplied((*[]*run.Cursor)(c), i)
	cursor.Open(r, s.edition, s.cache)
	return cursor
}

// finder looks up single keys. What it returns is valid until its next call.
type finder struct {
	cursors  runCursors
	versions []row.Version
	key      []byte
	// standing are others' cursors, which may be at the key already.
	standing []*run.Cursor
}

// row returns the versions of a row, newest first.
func (f *finder) row(s *sources, key []byte) []row.Version { return f.visibleRow(s, key, nil) }

// visibleRow is row, less the runs that a read of this table has no need of, as the row was overwritten since.
func (f *finder) visibleRow(s *sources, key []byte, table *schema.Table) []row.Version {
	f.versions = f.versions[:0]
	prefix, probe := row.Prefix(key), run.PartitionProbe(key)
	for i := range s.buffers {
		if f.addBuffered(s, i, key, prefix) && f.last().Settled() != 0 {
			return f.versions
		}
	}
	for i, r := range s.runs {
		if r.Stats.Bounds.Excludes(key[len(prefix):]) || !r.MayHold(s.edition, key, probe) {
			continue
		}
		if table != nil && len(f.versions) > 0 && allBefore(s.runs[i:], f.versions[0].Overwrites(table)) {
			break
		}
		if f.addStored(s, r, key) && f.last().Settled() != 0 {
			break
		}
	}
	return f.versions
}

func allBefore(runs []*run.Run, timestamp partition.Micros) bool {
	return !slices.ContainsFunc(runs, func(r *run.Run) bool { return r.Stats.Newest >= timestamp })
}

// intervals returns a partition's range and partition deletes.
func (f *finder) intervals(s *sources, prefix []byte) row.Cover {
	f.versions, f.key = f.versions[:0], append(append(f.key[:0], prefix...), row.KindIntervals)
	for i, b := range s.buffers {
		if b != nil && b.HasIntervals() {
			f.addBuffered(s, i, f.key, prefix)
		}
	}
	for _, r := range s.runs {
		if r.Stats.Intervals > 0 && r.MayHold(s.edition, f.key, run.IntervalsProbe(prefix)) {
			f.addStored(s, r, f.key)
		}
	}
	return f.versions
}

func (f *finder) last() row.Version { return f.versions[len(f.versions)-1] }

func (f *finder) addBuffered(s *sources, i int, key, prefix []byte) bool {
	var c buffer.Cursor
	found := s.buffers[i] != nil && c.OpenPartition(s.buffers[i], s.through[i], prefix) && bytes.Equal(c.Seek(key), key)
	if found {
		f.versions = c.AppendVersions(f.versions)
	}
	return found
}

// addStored leaves alone the cursors behind the versions found so far.
func (f *finder) addStored(s *sources, r *run.Run, key []byte) bool {
	for _, c := range f.standing {
		if c.StandsAt(r, key) {
			f.versions = c.AppendVersions(f.versions)
			return true
		}
	}
	c := f.cursors.open(len(f.versions), s, r)
	found := bytes.Equal(c.Seek(key), key)
	if found {
		f.versions = c.AppendVersions(f.versions)
	}
	return found
}
