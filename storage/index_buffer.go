package storage

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"sync"

	"flotilla/cql/schema"
	"flotilla/storage/buffer"
	"flotilla/storage/row"
	"flotilla/storage/run"
	"flotilla/storage/term"
)

// A write does nothing for its table's indexes. The first read that needs one indexes what has been buffered
// since the last, so a replica that nobody asks pays nothing before the flush.

const (
	// A chunk is about the size of a segment, and takes a millisecond or two to build.
	maxChunkWrites = 8192
	// A new chunk takes in the one before unless that is this many times larger, so that reads meet few.
	chunkGrowth = 4
)

// chunk has the postings of some consecutive writes to a table, in one index. It never changes.
type chunk struct {
	writes   []buffer.Write // in key order; a place is a position here
	postings *run.Postings
	through  buffer.Sequence
}

// bufferedIndexes holds a *bufferedIndex for each bufferedIndexName of a generation.
type bufferedIndexes struct{ byName sync.Map }

type bufferedIndexName struct {
	table schema.TableID
	index term.ID
}

type bufferedIndex struct {
	mu     sync.Mutex
	chunks []*chunk // oldest first; replaced, never changed
}

// chunks returns some that have all of a table's writes through a sequence.
func (b *bufferedIndexes) chunks(table *schema.Table, index term.Index, writes *buffer.Table, through buffer.Sequence) []*chunk {
	name := bufferedIndexName{table.ID, index.ID}
	found, ok := b.byName.Load(name)
	if !ok {
		found, _ = b.byName.LoadOrStore(name, new(bufferedIndex))
	}
	x, _ := found.(*bufferedIndex)
	x.mu.Lock()
	defer x.mu.Unlock()
	var after buffer.Sequence
	if len(x.chunks) > 0 {
		after = x.chunks[len(x.chunks)-1].through
	}
	fresh := writes.AppendWrites(nil, after, through)
	slices.Reverse(fresh)
	for some := range slices.Chunk(fresh, maxChunkWrites) {
		c, kept := &chunk{writes: slices.Clone(some), through: writes.Sequence(some[len(some)-1])}, x.chunks
		for len(kept) > 0 && c.takes(kept[len(kept)-1]) {
			c.writes, kept = append(c.writes, kept[len(kept)-1].writes...), kept[:len(kept)-1]
		}
		c.build(table, index, writes)
		x.chunks = append(slices.Clip(kept), c)
	}
	return x.chunks
}

func (c *chunk) takes(other *chunk) bool {
	return len(other.writes) < chunkGrowth*len(c.writes) && len(c.writes)+len(other.writes) <= maxChunkWrites
}

var indexers = sync.Pool{New: func() any { return new(run.Indexer) }}

func (c *chunk) build(table *schema.Table, index term.Index, writes *buffer.Table) {
	type placed struct {
		position uint64
		write    buffer.Write
	}
	sorted := make([]placed, len(c.writes))
	for i, w := range c.writes {
		sorted[i] = placed{row.Position(writes.Key(w)), w}
	}
	slices.SortFunc(sorted, func(a, b placed) int {
		if a.position != b.position {
			return cmp.Compare(a.position, b.position)
		}
		return bytes.Compare(writes.Key(a.write), writes.Key(b.write))
	})
	indexer := indexers.Get().(*run.Indexer)
	defer indexers.Put(indexer)
	indexer.Reset(table, []term.Index{index}, 0) // a read that is under way may be at any time
	for i, p := range sorted {
		c.writes[i] = p.write
		indexer.Add(writes.Key(p.write), writes.Version(p.write), run.Place(i))
	}
	c.postings = indexer.Postings()[0]
}

// chunkCursor walks the keys that a search finds in a chunk.
type chunkCursor struct {
	writes *buffer.Table
	chunk  *chunk
	hits   run.Hits
	// seesAll is false if the chunk has writes that are too new for the read, which would take them for stale.
	seesAll bool
}

// Seek is as in run.HitCursor.
func (c *chunkCursor) Seek(key []byte, stale bool) []byte {
	keyOf := func(i int) []byte { return c.writes.Key(c.chunk.writes[c.hits.Place(i)]) }
	reached := func(i int) bool { return bytes.Compare(keyOf(i), key) >= 0 }
	near := c.hits.Left()
	if near > 1 && reached(1) { // most moves are of one step
		near = 1
	}
	if c.hits.Pass(sort.Search(near, reached), stale && c.seesAll); c.hits.Left() == 0 {
		return nil
	}
	return keyOf(0)
}

// Close is as in run.HitCursor.
func (c *chunkCursor) Close() {
	c.hits.Close()
	c.writes, c.chunk = nil, nil
}
