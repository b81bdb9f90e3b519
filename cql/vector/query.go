package vector

import (
	"math"
	"slices"

	"flotilla/cql/schema"
)

// Query is a vector that others are compared with. It is reusable.
type Query struct {
	Similarity schema.Similarity
	// Elements are as Decode gives them.
	Elements []float32
}

// Reset reports false if Decode does.
func (q *Query) Reset(value []byte, dimensions int, similarity schema.Similarity) bool {
	q.Similarity, q.Elements = similarity, slices.Grow(q.Elements[:0], dimensions)[:dimensions]
	return Decode(q.Elements, value, similarity)
}

// Score is higher for a nearer value: the dot product, or else minus half the squared distance, which for cosine
// similarity is between vectors of length 1. It reports false for a value that Decode refuses.
func (q *Query) Score(value []byte) (score float64, ok bool) {
	if len(value) != 4*len(q.Elements) {
		return 0, false
	}
	var squared float64
	if q.Similarity == schema.Euclidean {
		for i, a := range q.Elements {
			b := element(value, i)
			squared += b * b
			score += (float64(a) - b) * (float64(a) - b)
		}
		score /= -2
	} else {
		for i, a := range q.Elements {
			b := element(value, i)
			squared += b * b
			score += float64(a) * b
		}
	}
	if q.Similarity == schema.Cosine {
		score = score/math.Sqrt(squared) - 1
	}
	return score, checkLength(squared, q.Similarity) == nil
}
