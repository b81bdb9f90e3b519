package run

import (
	"bytes"
	"slices"

	"flotilla/storage/row"
	"flotilla/storage/term"
)

// IsLargeRow reports whether a segment is one row that merges pass on.
func (s Sizes) IsLargeRow(segment *Segment) bool {
	return segment.Stats.Entries == 1 && s.isLarge(int(segment.Stats.Bytes))
}

// Passing finds the large rows at the front of a merge's inputs that it need not even read. The inputs must have no
// intervals, and the merge no columns to drop.
type Passing struct {
	Sizes
	// Coverage and Clock are those with which the merge would build a segment.
	Coverage term.Coverage
	Clock    row.Seconds
}

// Pass returns up to that many segments, unnamed, that inherit the inputs' first ones. next is where the merge goes on,
// or nil at the end.
func (p Passing) Pass(inputs []*Run, most int) (passed []Built, next []byte) {
	type front struct {
		start []byte // at or before its first key
		left  []*Segment
	}
	var fronts []front
	for _, r := range inputs {
		fronts = append(fronts, front{r.Start(), r.Segments})
	}
	for len(fronts) > 0 {
		slices.SortFunc(fronts, func(a, b front) int { return bytes.Compare(a.start, b.start) })
		first := &fronts[0]
		s := first.left[0]
		if len(passed) == most || !p.leavesAlone(s) || len(fronts) > 1 && bytes.Compare(fronts[1].start, s.Last) <= 0 {
			return passed, first.start
		}
		passed = append(passed, Built{Segment: &Segment{Inherited: s.Home(), Layout: s.Layout, Stats: s.Stats, First: s.First, Last: s.Last}})
		if first.left = first.left[1:]; len(first.left) > 0 {
			first.start = first.left[0].First
		} else {
			fronts = fronts[1:]
		}
	}
	return passed, nil
}

// leavesAlone reports whether a merge would find nothing to expire, purge or index in a large row.
func (p Passing) leavesAlone(s *Segment) bool {
	lapsed := func(time row.Seconds) bool { return time != 0 && time <= p.Clock }
	return p.IsLargeRow(s) && s.Coverage == p.Coverage && !lapsed(s.Stats.LastExpiry) && !lapsed(s.Stats.Horizon.FirstPurge)
}

// Inherit has a segment that a merge had to build take over the stored bytes of an input's, if it has just one entry
// and they are the very same.
func (b Built) Inherit(inputs []*Run, source Source) {
	if b.Stats.Entries != 1 {
		return
	}
	for _, r := range inputs {
		i := r.Search(b.First)
		if i == len(r.Segments) {
			continue
		}
		// As its only key is b's, the old segment leaves its run in the step that adds b.
		if old := r.Segments[i]; old.Layout == b.Layout && bytes.Equal(old.load(source).data, b.Bytes) {
			b.Inherited = old.Home()
			return
		}
	}
}
