package ivf

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"

	"flotilla/cql/schema"
	"flotilla/cql/vector"
)

// A search reads lists from the nearest centroid on. No fixed number suits all data, so it stops once it has read
// patience times as many as when it last found one of the nearest vectors, and a few more. On data without clusters
// it thus reads them all.
const (
	patience   = 2
	extraLists = 3
)

const (
	// An estimate's margin is this many standard deviations of what rounding to whole steps does to it.
	marginDeviations = 3
	// A guess from signs errs by about 0.65·signScale·|target|. A vector is passed over when it falls short by more than
	// one and a half times that.
	signSlack = 1.5 * 0.65
	// rounding bounds the relative error of a few operations on float32.
	rounding = 1e-6
)

// Candidate is a vector that may be near a query.
type Candidate struct {
	Ordinal int
	// Score estimates vector.Query.Score, and is almost always within Margin of it.
	Score, Margin float64
}

// Scope is the vectors that a search considers: those with ordinals in [From, To).
type Scope struct{ From, To int }

func (s Scope) has(ordinal uint32) bool { return s.From <= int(ordinal) && int(ordinal) < s.To }

// Searcher searches indexes for one query at a time. Its zero value is ready for Aim.
//
// For a vector c+d with centroid c, the score is one of
//
//	q·(c+d)       =  q·c       + q·d
//	-|q-(c+d)|²/2 = -|q-c|²/2  + (q-c)·d - |d|²/2
//
// So it takes one dot product, of d with a target that is the same for the whole list.
type Searcher struct {
	similarity schema.Similarity
	query      []float32 // rotated
	// lengthWeight is 1 if the score has the term in |d|², and otherwise 0.
	lengthWeight float32

	best  worstFirst
	count int
	lists []rankedList

	// The list in hand: the score's first term, and the entries that may be among the best.
	target   coder
	base     float32
	entries  []*entry
	codes    [][]int8
	products []int32
}

type rankedList struct {
	list     int
	distance float32
}

// Aim sets the query of the searches that follow.
func (s *Searcher) Aim(query *vector.Query) {
	s.similarity, s.query, s.lengthWeight = query.Similarity, append(s.query[:0], query.Elements...), 1
	rotate(s.query)
	if s.target.resize(len(s.query)); s.similarity == schema.DotProduct {
		s.lengthWeight = 0
		copy(s.target.elements, s.query)
		s.target.encode()
	}
}

// Search returns the count vectors that seem nearest, best first. Fewer means that there are no more. The result is
// valid until the next call.
func (s *Searcher) Search(x *Index, scope Scope, count int) []Candidate {
	s.best, s.count = s.best[:0], count
	s.rankLists(x)
	gainedAt := 0
	for read, next := range s.lists {
		if len(s.best) == count && read >= patience*gainedAt+extraLists {
			break
		}
		l := x.list(next.list)
		if s.sift(&l, x.centroids.at(next.list), scope); s.score() {
			gainedAt = read + 1
		}
	}
	slices.SortFunc(s.best, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	return s.best
}

func (s *Searcher) rankLists(x *Index) {
	s.lists = s.lists[:0]
	for i := range x.Lists {
		if centroid := x.centroids.at(i); s.similarity == schema.DotProduct {
			s.lists = append(s.lists, rankedList{i, -f32.DotProduct(centroid, s.query)})
		} else {
			s.lists = append(s.lists, rankedList{i, f32.EuclideanDistance(centroid, s.query)})
		}
	}
	slices.SortFunc(s.lists, func(a, b rankedList) int { return cmp.Compare(a.distance, b.distance) })
}

// enter sets the target and the base.
func (s *Searcher) enter(centroid []float32) {
	if s.similarity == schema.DotProduct {
		s.base = f32.DotProduct(centroid, s.query)
		return
	}
	f32.Sub(s.target.elements, s.query, centroid)
	s.target.encode()
	s.base = -s.target.square / 2
}

// sift notes the entries of a list that are in scope, and that their signs do not rule out.
func (s *Searcher) sift(l *list, centroid []float32, scope Scope) {
	s.entries, s.codes = s.entries[:0], s.codes[:0]
	first := 0
	for ; first < l.count; first++ {
		if e, _ := l.entry(first); scope.has(e.ordinal) {
			break
		}
	}
	if first == l.count {
		return
	}
	s.enter(centroid)
	needed := float32(math.Inf(-1))
	if len(s.best) == s.count && len(s.target.planes) > 0 {
		needed = float32(s.best[0].Score) - s.base
	}
	perBit := 32 * s.target.step
	most := 3.5*perBit*float32(l.dimensions) + signSlack*float32(math.Sqrt(float64(s.target.square)))
	for i := first; i < l.count; i++ {
		e, signs := l.entry(i)
		if scope.has(e.ordinal) &&
			e.signScale*(most-perBit*float32(disagreement(s.target.planes, signs)))-s.lengthWeight*e.halfSquare >= needed {
			s.entries, s.codes = append(s.entries, e), append(s.codes, l.code(i))
		}
	}
}

// score estimates the sifted entries from their codes, and reports whether any is among the best so far.
func (s *Searcher) score() (gained bool) {
	s.products = slices.Grow(s.products[:0], len(s.codes))[:len(s.codes)]
	i8.DotProductBatch(s.products, s.codes, s.target.code)
	base, targetStep := float64(s.base), float64(s.target.step)
	for i, e := range s.entries {
		step := float64(e.step)
		score := base + targetStep*step*float64(s.products[i]) - float64(s.lengthWeight*e.halfSquare)
		if len(s.best) == s.count && score <= s.best[0].Score {
			continue
		}
		// Rounding to a step errs evenly within it, which has a variance of a twelfth of its square.
		variance := (step*step*float64(s.target.square) + targetStep*targetStep*2*float64(e.halfSquare)) / 12
		margin := marginDeviations*math.Sqrt(variance) + rounding*math.Abs(base)
		if s.similarity == schema.Cosine {
			margin += rounding // scaling to length 1 rounds too
		}
		s.best.add(Candidate{int(e.ordinal), score, margin}, s.count)
		gained = true
	}
	return gained
}

// worstFirst is a heap once it is full. It never grows or shrinks through package heap, which would allocate.
type worstFirst []Candidate

func (h *worstFirst) add(c Candidate, capacity int) {
	if len(*h) == capacity {
		(*h)[0] = c
		heap.Fix(h, 0)
	} else if *h = append(*h, c); len(*h) == capacity {
		heap.Init(h)
	}
}

func (h *worstFirst) Len() int           { return len(*h) }
func (h *worstFirst) Less(i, j int) bool { return (*h)[i].Score < (*h)[j].Score }
func (h *worstFirst) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *worstFirst) Push(any)           { panic("unused") }
func (h *worstFirst) Pop() any           { panic("unused") }
