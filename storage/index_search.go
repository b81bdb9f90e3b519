package storage

import (
	"bytes"
	"slices"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/run"
	"flotilla/storage/term"
)

// hitCursor walks the keys that a search finds in a run or in a chunk of a buffer.
type hitCursor interface {
	Seek(key []byte, stale bool) []byte
	Close()
}

// candidates walks, in key order, the rows that one index lists for a read's filters. They include all that pass.
// It is reusable.
type candidates struct {
	view   *view
	moment run.Moment
	// mayNote is false in a read whose descriptor may lack a column that keeps a row alive.
	mayNote bool

	table   *schema.Table
	sources *sources
	search  term.Search
	deriver term.Deriver

	// heads has the cursors that have not ended, in the order of their keys.
	heads   []hitHead
	runs    []*run.HitCursor
	chunks  []*chunkCursor
	entries []*run.Cursor // of the open runs
	sample  run.Hits
}

type hitHead struct {
	key    []byte
	cursor hitCursor
}

// allow comes first in a read.
func (c *candidates) allow(v *view, moment run.Moment, mayNote bool) {
	c.view, c.moment, c.mayNote = v, moment, mayNote
}

// choose picks the search with the fewest hits. It reports false if no index that is built serves a filter.
func (c *candidates) choose(table *schema.Table, s *sources, filters []partition.Predicate) bool {
	c.table, c.sources = table, s
	coverage := term.CoverageOf(term.Indexes(table))
	searches := slices.DeleteFunc(c.deriver.Searches(table, filters), func(search term.Search) bool {
		return !s.hasPostings(search.ID, coverage)
	})
	fewest := 0
	for i := range searches {
		hits := 0
		if len(searches) > 1 {
			hits = c.estimate(&searches[i])
		}
		if i == 0 || hits < fewest {
			c.search, fewest = searches[i], hits
		}
	}
	return len(searches) > 0
}

// hasPostings reports whether every segment has an index, as those do that have the table's coverage.
func (s *sources) hasPostings(id term.ID, coverage term.Coverage) bool {
	lacks := func(segment *run.Segment) bool {
		return segment.Postings(s.edition, id) == nil
	}
	return !slices.ContainsFunc(s.runs, func(r *run.Run) bool { return !r.Covers(coverage) && slices.ContainsFunc(r.Segments, lacks) })
}

// estimate guesses at a search's hits from one segment of each run, and one chunk of each buffer.
func (c *candidates) estimate(search *term.Search) (hits int) {
	add := func(p *run.Postings, others int) {
		c.sample.Find(p, search, c.moment)
		hits += others * c.sample.Left()
		c.sample.Close()
	}
	for _, r := range c.sources.runs {
		add(r.Segments[(len(r.Segments)-1)/2].Postings(c.sources.edition, search.ID), len(r.Segments))
	}
	for i := range c.sources.buffers {
		if chunks := c.chunksOf(i, search); len(chunks) > 0 {
			add(chunks[0].postings, len(chunks))
		}
	}
	return hits
}

func (c *candidates) chunksOf(buffer int, search *term.Search) []*chunk {
	writes := c.sources.buffers[buffer]
	if writes == nil {
		return nil
	}
	g := [...]*generation{c.view.active, c.view.frozen}[buffer]
	return g.indexes.chunks(c.table, search.Index, writes, c.sources.through[buffer])
}

// open starts the chosen search at a key. Some of the keys from end on may be left out; a nil end is none.
func (c *candidates) open(from, end []byte) {
	s := c.sources
	for i, r := range s.runs {
		cursor := supplied(&c.runs, i)
		cursor.Open(r, s.edition, s.cache, &c.search, c.moment, end)
		c.heads, c.entries = append(c.heads, hitHead{cursor: cursor}), append(c.entries, &cursor.Entry)
	}
	for i, writes := range s.buffers {
		for _, chunk := range c.chunksOf(i, &c.search) {
			cursor := supplied(&c.chunks, len(c.heads)-len(s.runs))
			cursor.writes, cursor.chunk, cursor.seesAll = writes, chunk, chunk.through <= s.through[i]
			cursor.hits.Find(chunk.postings, &c.search, c.moment)
			c.heads = append(c.heads, hitHead{cursor: cursor})
		}
	}
	c.advance(from, false)
}

// supplied returns item i of a supply that it grows as needed.
func supplied[T any](supply *[]*T, i int) *T {
	for i >= len(*supply) {
		*supply = append(*supply, new(T))
	}
	return (*supply)[i]
}

// key returns the current key, or nil at the end. It is valid until the next move.
func (c *candidates) key() []byte {
	if len(c.heads) == 0 {
		return nil
	}
	return c.heads[0].key
}

// advance moves to the first key at or after a bound, unless it is there already. stale says that no row from the
// current key up to the bound has a term of the search.
func (c *candidates) advance(bound []byte, stale bool) {
	for len(c.heads) > 0 && bytes.Compare(c.heads[0].key, bound) < 0 {
		head := c.heads[0]
		if head.key = head.cursor.Seek(bound, stale && c.mayNote); head.key == nil {
			head.cursor.Close()
			c.heads = slices.Delete(c.heads, 0, 1)
			continue
		}
		at := 0
		for ; at+1 < len(c.heads) && bytes.Compare(c.heads[at+1].key, head.key) < 0; at++ {
			c.heads[at] = c.heads[at+1]
		}
		c.heads[at] = head
	}
}

// lists reports whether a live row, which may be nil, has a term of the search.
func (c *candidates) lists(key []byte, live *partition.Row) (listed bool) {
	if live != nil {
		c.deriver.Each(&c.search.Index, c.table, key, live, func(term []byte) { listed = listed || c.search.Wants(term) })
	}
	return listed
}

// close shares what was found to be stale, and lets go of the buffers.
func (c *candidates) close() {
	for _, head := range c.heads {
		head.cursor.Close()
	}
	c.heads, c.entries, c.view, c.search = c.heads[:0], c.entries[:0], nil, term.Search{}
}
