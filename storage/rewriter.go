package storage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"

	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// rewriter yields each key of some sources once, with its versions merged: for a flush, a merge or a hash.
type rewriter struct {
	sources sources
	clock   row.Seconds
	// whole says that the sources hold everything written up to the clock, so that a delete whose grace has
	// ended has nothing left to hide.
	whole          bool
	droppedColumns []schema.ColumnID

	it      iterator
	finder  finder
	merger  row.Merger
	prefix  []byte
	cover   row.Cover
	builder run.Builder

	// older is the runs below the one being built. Its entries are sampled against them, once in sampleBytes.
	older                     sources
	sampler                   finder
	unsampled, unsampledBytes int
}

var rewriters = sync.Pool{New: func() any { return new(rewriter) }}

func (w *rewriter) release() {
	w.sources, w.older, w.droppedColumns = sources{}, sources{}, nil
	w.it.close()
	rewriters.Put(w)
}

// firstKey is at or before every key.
var firstKey = make([]byte, row.TokenBytes)

// each visits the keys from a key on. It returns a copy of the key at which visit returned false, or nil.
// A version with no Body means that nothing is left under the key.
func (w *rewriter) each(from []byte, visit func(key []byte, v row.Version) bool) []byte {
	hasIntervals := w.sources.hasIntervals()
	w.prefix, w.cover, w.unsampled, w.unsampledBytes = w.prefix[:0], nil, 0, 0
	w.it.open(&w.sources, nil, false)
	for w.it.advance(from); w.it.key() != nil; w.it.next() {
		key := w.it.key()
		prefix := row.Prefix(key)
		if hasIntervals && !bytes.Equal(prefix, w.prefix) {
			w.prefix = append(w.prefix[:0], prefix...)
			w.cover = w.finder.intervals(&w.sources, prefix)
		}
		if !visit(key, w.merged(key[len(prefix):], w.it.current())) {
			return bytes.Clone(key)
		}
	}
	return nil
}

func (w *rewriter) merged(suffix []byte, versions []row.Version) row.Version {
	if suffix[0] == row.KindIntervals {
		var purge row.Seconds
		if w.whole {
			purge = w.clock
		}
		if v, left := row.Cover(versions).Merge(purge); left {
			return v
		}
		return row.Version{}
	}
	if len(versions) == 1 && versions[0].Plain() && len(w.cover)+len(w.droppedColumns) == 0 {
		return versions[0]
	}
	m := &w.merger
	m.Load(versions)
	m.Cover(w.cover, suffix)
	m.Expire(w.clock)
	if len(w.droppedColumns) > 0 {
		m.DropColumns(func(id schema.ColumnID) bool { return slices.Contains(w.droppedColumns, id) })
	}
	if w.whole {
		if m.Purge(w.clock); len(w.cover) == 0 || m.Empty() {
			m.Settled = 0 // there is nothing left for it to overrule
		}
	}
	if m.Empty() && m.Settled == 0 {
		return row.Version{}
	}
	return m.Version()
}

const sampleBytes = 64 << 10

// add adds an entry to the run being built, with a guess at what it makes obsolete in the older ones.
func (w *rewriter) add(key []byte, v row.Version) {
	if v.Body == nil {
		return
	}
	var deletes int64
	w.unsampled++
	w.unsampledBytes += len(key) + len(v.Body)
	switch {
	case len(w.cover) > 0 && key[len(w.prefix)] == row.KindIntervals:
		deletes = w.rowsUnder(v.Body)
	case w.unsampledBytes >= sampleBytes:
		// Overwrites count half, so that a table may double before they force a merge of all its runs.
		if len(w.sampler.row(&w.older, key)) > 0 {
			deletes = int64(w.unsampled+rand.IntN(2)) / 2
		}
		w.unsampled, w.unsampledBytes = 0, 0
	}
	w.builder.Add(key, v, deletes)
}

// One range delete in this many has its rows counted, where they fill no whole segment.
const intervalsPerSample = 16

// rowsUnder guesses how many rows of the older runs a partition's intervals delete.
func (w *rewriter) rowsUnder(intervals row.Intervals) (rows int64) {
	prefix, runs := w.prefix, w.older.runs
	for i := range intervals.Len() {
		interval := intervals.Interval(i, 0)
		if interval.Timestamp == row.Uncovered {
			continue
		}
		rows++
		start, end := slices.Concat(prefix, interval.Start), slices.Concat(prefix, interval.End)
		sampled := interval.Start[0] != row.KindStatic && rand.IntN(intervalsPerSample) == 0
		for _, r := range runs {
			first, last := r.Search(start), r.Search(end)
			for _, s := range r.Segments[min(first+1, last):last] {
				rows += s.Stats.Entries
			}
			if interval.Start[0] == row.KindStatic && first < len(r.Segments) {
				stats := &r.Segments[first].Stats
				rows += stats.Entries / (stats.Partitions + 1) / int64(len(runs))
			} else if sampled && last <= first+1 {
				c := w.sampler.cursors.open(0, &w.older, r)
				for key := c.Seek(start); key != nil && bytes.Compare(key, end) < 0; key = c.Next() {
					rows += intervalsPerSample
				}
			}
		}
	}
	return rows
}

// segmentsOf returns the built segments that belong to one run.
func segmentsOf(built []run.Built, id run.ID) (segments []*run.Segment) {
	for _, b := range built {
		if b.Run == id {
			segments = append(segments, b.Segment)
		}
	}
	return segments
}
