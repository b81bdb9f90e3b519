// Package vector says which vectors an index takes, and how near they are to a query. A value is a
// vector<float, n> as CQL serializes it.
package vector

import (
	"encoding/binary"
	"errors"
	"math"

	"flotilla/cql/schema"
)

// Sums over longer vectors would overflow a float32.
const maxSquaredLength = 1e35

var (
	errNotFinite = errors.New("it holds NaN or Infinity")
	errTooLong   = errors.New("its length is over 3e17")
	errZero      = errors.New("it is all zeros, which has no direction for cosine similarity to compare")
)

func element(value []byte, i int) float64 {
	return float64(math.Float32frombits(binary.BigEndian.Uint32(value[4*i:])))
}

func squaredLength(value []byte) (sum float64) {
	for i := range len(value) / 4 {
		x := element(value, i)
		sum += x * x
	}
	return sum
}

// Check says why a value has no place in an index, if it has none.
func Check(value []byte, similarity schema.Similarity) error {
	return checkLength(squaredLength(value), similarity)
}

func checkLength(squared float64, similarity schema.Similarity) error {
	switch {
	case squared == 0 && similarity == schema.Cosine:
		return errZero
	case squared <= maxSquaredLength:
		return nil
	case squared <= math.MaxFloat64:
		return errTooLong
	}
	return errNotFinite
}

// Decode fills dst with a value's elements, scaled to length 1 for cosine similarity. It reports false if the value
// is of another size or fails Check.
func Decode(dst []float32, value []byte, similarity schema.Similarity) bool {
	squared, scale := squaredLength(value), 1.0
	if len(value) != 4*len(dst) || checkLength(squared, similarity) != nil {
		return false
	}
	if similarity == schema.Cosine {
		scale /= math.Sqrt(squared)
	}
	for i := range dst {
		dst[i] = float32(element(value, i) * scale)
	}
	return true
}
