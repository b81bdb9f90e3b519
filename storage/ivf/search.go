package ivf

import (
	"cmp"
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
	// A guess from signs errs by about 0.7·signScale·|target|. A vector is passed over when it falls short by more than
	// one and a half times that.
	signSlack = 1.5 * 0.7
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
	target  coder
	base    float32
	entries []*entry
	codes   [][]int8
	sums    []int32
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
	if !slices.ContainsFunc(l.entries, func(e entry) bool { return scope.has(e.ordinal) }) {
		return
	}
	s.enter(centroid)
	needed, disagreements := float32(math.Inf(-1)), s.zeros(len(l.entries))
	if len(s.best) == s.count && len(s.target.planes) > 0 {
		needed = float32(s.best[0].Score) - s.base
		for group := range s.target.planes {
			addDisagreements(disagreements, &s.target.planes[group], l.group(group))
		}
	}
	// The target's dot product with the signs, taken as ±1, is about perBit·(1½·dimensions - disagreements).
	perBit, lengthWeight := levelGain*s.target.deviation, s.lengthWeight
	most := 1.5*perBit*float32(l.dimensions) + signSlack*float32(math.Sqrt(float64(s.target.square)))
	for i := range l.entries {
		if e := &l.entries[i]; e.signScale*(most-perBit*float32(disagreements[i]))-lengthWeight*e.halfSquare >= needed && scope.has(e.ordinal) {
			s.entries, s.codes = append(s.entries, e), append(s.codes, l.code(i))
		}
	}
}

// zeros returns scratch space, which the next call reuses.
func (s *Searcher) zeros(n int) []int32 {
	s.sums = append(s.sums[:0], make([]int32, n)...)
	return s.sums
}

// score estimates the sifted entries from their codes, and reports whether any is among the best so far.
func (s *Searcher) score() (gained bool) {
	products := s.zeros(len(s.codes))
	i8.DotProductBatch(products, s.codes, s.target.code)
	base, targetStep := float64(s.base), float64(s.target.step)
	for i, e := range s.entries {
		step := float64(e.step)
		score := base + targetStep*step*float64(products[i]) - float64(s.lengthWeight*e.halfSquare)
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

// worstFirst is a heap once it is full.
type worstFirst []Candidate

// add takes the place of the worst, if there is no room.
func (h *worstFirst) add(c Candidate, capacity int) {
	if len(*h) < capacity {
		if *h = append(*h, c); len(*h) == capacity {
			slices.SortFunc(*h, func(a, b Candidate) int { return cmp.Compare(a.Score, b.Score) })
		}
		return
	}
	heap, at := *h, 0
	for child := 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].Score < heap[child].Score {
			child++
		}
		if c.Score <= heap[child].Score {
			break
		}
		heap[at] = heap[child]
	}
	heap[at] = c
}
