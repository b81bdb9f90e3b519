package ivf

import (
	"math"
	"math/bits"

	"github.com/tphakala/simd/f32"
)

const (
	// A target keeps only the signs of its strong elements: those above this many times its root mean square. For a
	// rotated vector that loses the least, and strongGain makes up for how much it shortens one.
	strongLevel, strongGain = 0.61, 1 / 0.662
	// A guess from all the signs errs by about signError·signScale·|target|, and one from a part by more.
	signError = 0.78
	// A vector is passed over when it falls short by more than this many of those errors. A search asks for spare
	// candidates, so those that count lie well above its bar. With a single group of signs they do not.
	slackErrors, loneGroupSlackErrors = 0.9, 2
)

// target is what the signs of an index's vectors are compared with.
type target struct {
	square float32
	sieves []sieve
}

// sieve judges vectors by one more group of their signs.
type sieve struct {
	signs, strong signGroup
	// The target's dot product with a vector's signs, taken as ±1, is about most - slack - perBit·disagreements.
	most, slack, perBit, biasWeight float32
}

func (t *target) encode(v []float32, biasWeight float32) {
	t.square, t.sieves = f32.SumOfSquares(v), t.sieves[:0]
	deviation := float32(math.Sqrt(float64(t.square) / float64(len(v))))
	strong, groups := 0, signGroups(len(v))
	for group := range groups {
		s := sieve{biasWeight: biasWeight}
		s.signs, s.strong = signsOf(v, group, strongLevel*deviation)
		strong += bits.OnesCount64(s.strong[0]) + bits.OnesCount64(s.strong[1])
		part := min(float32((group+1)*groupElements)/float32(len(v)), 1)
		if s.slack = slackErrors * signError * float32(math.Sqrt(float64(t.square/part))); groups == 1 {
			s.slack *= loneGroupSlackErrors
		}
		s.perBit = 2 * strongGain * deviation / part
		s.most = s.perBit*float32(strong)/2 + s.slack
		t.sieves = append(t.sieves, s)
	}
}

func (s *sieve) disagreements(signs *signGroup) int32 {
	return int32(bits.OnesCount64((s.signs[0]^signs[0])&s.strong[0]) + bits.OnesCount64((s.signs[1]^signs[1])&s.strong[1]))
}

// bound returns the most by which an entry's score is likely to exceed its list's base.
func (s *sieve) bound(e *entry, disagreements int32) float32 {
	return e.signScale*(s.most-s.perBit*float32(disagreements)) - s.biasWeight*e.bias
}

// survivor is an entry of a list that its signs have not ruled out so far.
type survivor struct{ at, disagreements int32 }

// sift returns, in the memory of room, the entries whose bound reaches what is needed. Most fail on the first group of
// signs, and their others are never read.
func (t *target) sift(room []survivor, l *list, needed float32) []survivor {
	survivors := room[:0]
	for at := 0; at < len(l.entries); at++ {
		passed, disagreements := t.sieves[0].first(l.entries[at:], l.signs[at:], needed)
		if at += passed; at < len(l.entries) {
			survivors = append(survivors, survivor{int32(at), disagreements})
		}
	}
	for group := 1; group < len(t.sieves) && len(survivors) > 0; group++ {
		sieve, signs, kept := &t.sieves[group], l.group(group), 0
		for _, v := range survivors {
			v.disagreements += sieve.disagreements(&signs[v.at])
			if survivors[kept] = v; sieve.bound(&l.entries[v.at], v.disagreements) >= needed {
				kept++
			}
		}
		survivors = survivors[:kept]
	}
	return survivors
}

// first returns the first entry whose bound reaches what is needed, or their number. A search spends most of its time
// here. Inlined, it would spill its caller's registers around each bit count.
//
//go:noinline
func (s *sieve) first(entries []entry, signs []signGroup, needed float32) (at int, disagreements int32) {
	signs = signs[:len(entries)]
	for at := range entries {
		if disagreements := s.disagreements(&signs[at]); s.bound(&entries[at], disagreements) >= needed {
			return at, disagreements
		}
	}
	return len(entries), 0
}
