package run

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"flotilla/storage/term"
)

// atlas tells which of a group of neighbouring segments may have some terms, so that a search need not ask each.
// It is kept only in memory, by the group's first Postings, and takes about two bytes for each term of each segment.
//
// The terms' fronts are sorted and cut into sheets. On its sheet, each is a mark:
//
//	| distance from the sheet's start, scaled to 11 bits | segment: 5 bits |
type atlas struct {
	segments int
	bounds   []uint64 // the first front of each sheet, and the last of all
	marks    []uint16
}

const (
	segmentBits   = 5
	distanceBits  = 16 - segmentBits
	groupSegments = 1 << segmentBits
	sheetMarks    = 64
	// A span of terms over more sheets than this is in most segments.
	maxSheetsRead = 8
	// Drawing costs about as much as asking each segment this many times. So an atlas is drawn once that was in vain.
	missesPerAtlas = 512
)

// segmentSet has a bit for each segment of a group.
type segmentSet uint32

const allSegments segmentSet = math.MaxUint32

// frontOf returns a term's first bytes as a number, which ascends with the terms.
func frontOf(term []byte) uint64 {
	var front [8]byte
	copy(front[:], term)
	return binary.BigEndian.Uint64(front[:])
}

// drawing lets one read at a time draw an atlas, which delays it by some milliseconds.
var drawing sync.Mutex

// drawAtlas returns nil if another is being drawn.
func drawAtlas(group []*Segment, source Source, id term.ID) *atlas {
	if !drawing.TryLock() {
		return nil
	}
	defer drawing.Unlock()
	type point struct {
		front   uint64
		segment uint16
	}
	var points []point
	for i, s := range group {
		s.Postings(source, id).All(func(term []byte, _ Place) {
			if p := (point{frontOf(term), uint16(i)}); len(points) == 0 || p != points[len(points)-1] {
				points = append(points, p)
			}
		})
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.front, b.front) })
	a := &atlas{segments: len(group), marks: make([]uint16, len(points))}
	for sheet := range slices.Chunk(points, sheetMarks) {
		a.bounds = append(a.bounds, sheet[0].front)
	}
	if len(points) > 0 {
		a.bounds = append(a.bounds, points[len(points)-1].front)
	}
	for i, p := range points {
		a.marks[i] = a.distance(i/sheetMarks, p.front)<<segmentBits | p.segment
	}
	return a
}

// distance places a front on a sheet, or at its nearer end.
func (a *atlas) distance(sheet int, front uint64) uint16 {
	start, end := a.bounds[sheet], a.bounds[sheet+1]
	return uint16((min(max(front, start), end) - start) >> max(bits.Len64(end-start)-distanceBits, 0))
}

// segmentsWith returns the segments that may have a term of a search. Those added since the atlas was drawn do.
func (a *atlas) segmentsWith(search *term.Search) segmentSet {
	found, sheets := allSegments<<a.segments, len(a.bounds)-1
	for i := range search.Spans {
		span := &search.Spans[i]
		low, high := frontOf(span.Low), frontOf(span.High)
		if len(span.High) == 0 {
			high = math.MaxUint64
		}
		first := sort.Search(sheets, func(sheet int) bool { return a.bounds[sheet+1] >= low })
		for sheet := first; sheet < sheets && a.bounds[sheet] <= high; sheet++ {
			if sheet-first == maxSheetsRead {
				return allSegments
			}
			from, to := a.distance(sheet, low), a.distance(sheet, high)
			for _, mark := range a.marks[sheet*sheetMarks : min((sheet+1)*sheetMarks, len(a.marks))] {
				if distance := mark >> segmentBits; from <= distance && distance <= to {
					found |= 1 << (mark % groupSegments)
				}
			}
		}
	}
	return found
}

// group is the segments [start, end) of a run, in one search.
type group struct {
	start, end int
	first      *Postings
	mayHave    segmentSet
	charted    bool // an atlas covers it
}

// enterGroup turns to the group of a segment. Groups go by the segments' numbers, which no merge step changes.
func (c *HitCursor) enterGroup(i int) {
	e, g := &c.Entry, &c.group
	start := i - int(e.run.Segments[i].Number%groupSegments)
	*g = group{start: max(start, 0), end: min(start+groupSegments, len(e.run.Segments)), mayHave: allSegments}
	segments := e.run.Segments[g.start:g.end]
	if g.charted = len(segments) == 1; g.charted {
		return
	}
	g.first = segments[0].Postings(e.source, c.search.ID)
	if !c.hasDrawn && int(g.first.misses.Load()) >= missesPerAtlas*len(segments) {
		if a := drawAtlas(segments, e.source, c.search.ID); a != nil {
			c.hasDrawn = true
			g.first.misses.Store(0)
			g.first.atlas.Store(a)
		}
	}
	if a := g.first.atlas.Load(); a != nil {
		g.mayHave, g.charted = a.segmentsWith(c.search), a.segments >= len(segments)
	}
}

// find searches a segment, unless its group's atlas rules it out, and reports whether it has hits.
func (c *HitCursor) find(i int) bool {
	g := &c.group
	if i >= g.end {
		c.enterGroup(i)
	}
	if g.mayHave&(1<<(i-g.start)) == 0 {
		return false
	}
	c.hits.Find(c.Entry.run.Segments[i].Postings(c.Entry.source, c.search.ID), c.search, c.moment)
	if c.hits.Left() == 0 && !g.charted {
		g.first.misses.Add(1)
	}
	return c.hits.Left() > 0
}
