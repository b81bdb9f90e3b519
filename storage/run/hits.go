package run

import (
	"bytes"
	"slices"

	"flotilla/storage/term"
)

// Hits walks, in key order, the entries that a search finds in one Postings. It is reusable.
type Hits struct {
	postings *Postings
	moment   Moment
	hits     []uint64 // | place: 32 bits | ordinal: 32 bits |
	at       int
	stale    []uint32
}

// Find closes the last search and starts another.
func (h *Hits) Find(p *Postings, search *term.Search, m Moment) {
	h.Close()
	h.postings, h.moment = p, m
	stale := p.staleAt(m)
	for i := range search.Spans {
		p.each(&search.Spans[i], stale, func(_ []byte, place Place, ordinal uint32) {
			h.hits = append(h.hits, uint64(place)<<32|uint64(ordinal))
		})
	}
	if len(h.hits) > 1 {
		slices.Sort(h.hits)
	}
}

// Left returns the number of hits that have not been passed.
func (h *Hits) Left() int { return len(h.hits) - h.at }

// Place returns that of the hit that follows this many others.
func (h *Hits) Place(i int) Place { return Place(h.hits[h.at+i] >> 32) }

// Pass passes n hits, which the caller may have found to be stale.
func (h *Hits) Pass(n int, stale bool) {
	for i := 0; stale && i < n; i++ {
		h.stale = append(h.stale, uint32(h.hits[h.at+i]))
	}
	h.at += n
}

// Close shares what was found to be stale.
func (h *Hits) Close() {
	if len(h.stale) > 0 {
		h.postings.noteStale(h.stale, h.moment.Now)
	}
	h.postings, h.hits, h.at, h.stale = nil, h.hits[:0], 0, h.stale[:0]
}

// A place in a segment is | block | entry: 10 bits |.
const (
	entryBits       = 10
	maxBlockEntries = 1 << entryBits
)

func placeOf(block, entry int) Place { return Place(block<<entryBits | entry) }

// Place returns where in its segment the cursor is.
func (c *Cursor) Place() Place { return placeOf(c.blockIndex, c.entry) }

// StandsAt reports whether the cursor is at a key of a run. A HitCursor may have left it at one below the floor.
func (c *Cursor) StandsAt(r *Run, key []byte) bool {
	return c.run == r && c.block != nil && bytes.Equal(c.block.key(c.entry), key) && bytes.Compare(key, r.Floor) >= 0
}

// HitCursor walks the keys that a search finds in a run, all of whose segments have postings for it.
type HitCursor struct {
	// Entry stands at the current key.
	Entry Cursor

	search *term.Search
	moment Moment
	hits   Hits
	// The segments in [next, end) have yet to be searched.
	next, end int

	group    group
	hasDrawn bool // an atlas
}

// Open prepares a walk that may leave out the keys from end on. A nil end is none.
func (c *HitCursor) Open(r *Run, source Source, cache *Cache, search *term.Search, m Moment, end []byte) {
	c.Entry.Open(r, source, cache)
	c.search, c.moment, c.next, c.end = search, m, 0, len(r.Segments)
	if end != nil {
		c.end = min(r.Search(end)+1, c.end)
	}
	c.group, c.hasDrawn = group{}, false
}

// Seek moves on to the first key at or after key, and returns it, or nil at the end. stale says that the caller
// has found all that this passes to be stale.
func (c *HitCursor) Seek(key []byte, stale bool) []byte {
	e := &c.Entry
	if bytes.Compare(key, e.run.Floor) < 0 {
		key = e.run.Floor
	}
	if found := c.seekInSegment(key, stale); found != nil {
		return found
	}
	for c.next = max(c.next, e.run.Search(key)); c.next < c.end; {
		if c.next++; c.find(c.next - 1) {
			e.block = nil
			e.enterSegment(c.next - 1)
			if found := c.seekInSegment(key, stale); found != nil {
				return found
			}
		}
	}
	return nil
}

func (c *HitCursor) seekInSegment(key []byte, stale bool) []byte {
	for e := &c.Entry; c.hits.Left() > 0; c.hits.Pass(1, stale) {
		place := c.hits.Place(0)
		if block := int(place >> entryBits); e.block == nil || block != e.blockIndex {
			if bytes.Compare(e.directory.lastKey(block), key) < 0 {
				continue
			}
			e.blockIndex = block
			e.loadBlock()
		}
		e.entry = int(place % maxBlockEntries)
		if found := e.block.key(e.entry); bytes.Compare(found, key) >= 0 {
			return found
		}
	}
	return nil
}

// Close shares what was found to be stale.
func (c *HitCursor) Close() {
	c.hits.Close()
	c.search, c.group = nil, group{}
}
