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
// patience times as many as when it last found one of the nearest vectors, and a few more for each index. On data
// without clusters it thus reads them all.
const (
	patience   = 3
	extraLists = 3
)

const (
	// A score's margin is this many standard deviations of what rounding to whole steps does to it.
	marginDeviations = 3
	// rounding bounds the relative error of a few operations on float32.
	rounding = 1e-6
)

// Candidate is a vector that may be near a query.
type Candidate struct {
	Index   *Index
	Ordinal int
	// Score estimates vector.Query.Score, and is almost always within Margin of it.
	Score, Margin float64
}

// Scope is some of an index's vectors: those with ordinals in [From, To).
type Scope struct {
	Index    *Index
	From, To int
}

func (s *Scope) has(ordinal uint32) bool { return s.From <= int(ordinal) && int(ordinal) < s.To }

// Searcher searches indexes for one query at a time. Its zero value is ready for Aim.
//
// For a vector c+d with centroid c, in an index whose centre is m, the score is one of
//
//	q·(c+d)       =  q·c      + q·d
//	-|q-(c+d)|²/2 = -|q-c|²/2 + (q-m)·d - ((c-m)·d + |d|²/2)
//
// The first term is the list's base and the last the entry's bias. So a guess takes one dot product, of d's signs
// with a target that is the same for the whole index. Only the best guesses are then scored from their codes.
type Searcher struct {
	similarity schema.Similarity
	query      []float32 // rotated

	scopes  []Scope
	targets []target // one for each scope
	lists   []rankedList

	survivors []survivor
	guesses   []guess
	best      worstFirst

	difference, decoded []float32
}

type rankedList struct {
	base        float32
	scope, list int32
}

// guess is an entry that did not seem to be among the best, but whose score may be as high as bound. Most are ruled
// out by the end of the search, and are never scored.
type guess struct {
	bound    float32
	rank, at int32
}

// Aim sets the query of the searches that follow.
func (s *Searcher) Aim(query *vector.Query) {
	s.similarity, s.query = query.Similarity, append(s.query[:0], query.Elements...)
	rotate(s.query)
	s.difference, s.decoded = append(s.difference[:0], s.query...), append(s.decoded[:0], s.query...)
}

// Search returns the count vectors of all the scopes that seem nearest, best first. Fewer means that there are no more.
// The result is valid until the next call.
func (s *Searcher) Search(scopes []Scope, count int) []Candidate {
	s.scopes, s.guesses = scopes, s.guesses[:0]
	s.best.reset(count)
	s.rankLists()
	for rank, gainedAt := 0, 0; rank < len(s.lists) && (!s.best.full() || rank < patience*gainedAt+extraLists*len(scopes)); rank++ {
		if s.searchList(rank) {
			gainedAt = rank + 1
		}
	}
	s.guesses = slices.DeleteFunc(s.guesses, func(g guess) bool { return float64(g.bound) < s.best.least() })
	slices.SortFunc(s.guesses, func(a, b guess) int { return cmp.Compare(b.bound, a.bound) })
	for _, g := range s.guesses {
		if float64(g.bound) < s.best.least() {
			break
		}
		x, l := s.listAt(int(g.rank))
		s.best.offer(s.score(x, &l, int(g.at)))
	}
	s.scopes = nil
	slices.SortFunc(s.best.items, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	return s.best.items
}

// rankLists also sets the targets.
func (s *Searcher) rankLists() {
	s.lists, s.targets = s.lists[:0], slices.Grow(s.targets[:0], len(s.scopes))[:len(s.scopes)]
	for scope := range s.scopes {
		x := s.scopes[scope].Index
		if s.similarity == schema.DotProduct {
			s.targets[scope].encode(s.query, 0)
		} else {
			f32.Sub(s.difference, s.query, x.centre)
			s.targets[scope].encode(s.difference, 1)
		}
		for i := range x.Lists {
			next := rankedList{scope: int32(scope), list: int32(i)}
			if centroid := x.centroids.at(i); s.similarity == schema.DotProduct {
				next.base = f32.DotProduct(centroid, s.query)
			} else {
				distance := f32.EuclideanDistance(centroid, s.query)
				next.base = -distance * distance / 2
			}
			s.lists = append(s.lists, next)
		}
	}
	slices.SortFunc(s.lists, func(a, b rankedList) int { return cmp.Compare(b.base, a.base) })
}

func (s *Searcher) listAt(rank int) (*Index, list) {
	x := s.scopes[s.lists[rank].scope].Index
	return x, x.list(int(s.lists[rank].list))
}

// searchList reports whether it found any of the best so far.
func (s *Searcher) searchList(rank int) (gained bool) {
	ranked := s.lists[rank]
	scope, target := &s.scopes[ranked.scope], &s.targets[ranked.scope]
	x, l := s.listAt(rank)
	if !s.signsTell(target, ranked.base) {
		for at := range l.entries {
			gained = scope.has(l.entries[at].ordinal) && s.best.offer(s.score(x, &l, at)) || gained
		}
		return gained
	}
	last := &target.sieves[len(target.sieves)-1]
	s.survivors = target.sift(s.survivors, &l, float32(s.best.least())-ranked.base)
	if !s.best.full() { // all have survived, and the likeliest will spare the others their scoring
		slices.SortFunc(s.survivors, func(a, b survivor) int { return cmp.Compare(a.disagreements, b.disagreements) })
	}
	for _, v := range s.survivors {
		e := &l.entries[v.at]
		switch bound := ranked.base + last.bound(e, v.disagreements); {
		case !scope.has(e.ordinal):
		case float64(bound-e.signScale*last.slack) > s.best.least():
			gained = s.best.offer(s.score(x, &l, int(v.at))) || gained
		default:
			s.guesses = append(s.guesses, guess{bound, int32(rank), v.at})
		}
	}
	return gained
}

// signsTell reports whether a list is worth sifting. A guess errs by the target's length, so in a tight cluster far
// from the centre it says nothing of which vectors are nearest.
func (s *Searcher) signsTell(t *target, base float32) bool {
	const mostSquareRatio = 8
	return len(t.sieves) > 0 && (s.similarity == schema.DotProduct || t.square <= mostSquareRatio*-2*base)
}

// score estimates an entry's score from its code.
func (s *Searcher) score(x *Index, l *list, at int) Candidate {
	e := &l.entries[at]
	i8.Dequantize(s.decoded, l.code(at), e.step, 0)
	c := Candidate{Index: x, Ordinal: int(e.ordinal)}
	// The rounding of the code counts in the score by its dot product with a vector of this length.
	var lever float64
	if s.similarity == schema.DotProduct {
		base := float64(f32.DotProduct(l.centroid, s.query))
		c.Score, c.Margin = base+float64(f32.DotProduct(s.decoded, s.query)), rounding*math.Abs(base)
		lever = math.Sqrt(float64(f32.SumOfSquares(s.query)))
	} else {
		f32.Sub(s.difference, s.query, l.centroid)
		lever = float64(f32.EuclideanDistance(s.difference, s.decoded))
		// The rounding's own length is in that distance too.
		own := float64(e.step) * float64(e.step) * float64(len(s.query)) / 12
		c.Score, c.Margin = -lever*lever/2, rounding*lever*lever+own
	}
	// Rounding to a step errs evenly within it, which has a variance of a twelfth of its square.
	if c.Margin += marginDeviations * float64(e.step) * lever / math.Sqrt(12); s.similarity == schema.Cosine {
		c.Margin += rounding // scaling to length 1 rounds too
	}
	return c
}
