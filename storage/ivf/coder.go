package ivf

import (
	"math"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

// coder rounds a vector twice: finely to its code, and coarsely to its planes.
type coder struct {
	elements []float32 // filled by the caller

	square float32
	// The code counts in steps, of which the largest element has 127.
	step float32
	code []int8
	// The planes tell four levels apart: -1½, -½, ½ and 1½ times the elements' root mean square, which is deviation.
	deviation float32
	planes    []planes
	levels    []int8
}

// levelGain makes up for how much rounding to the four levels shortens a rotated vector.
const levelGain = 1 / 0.88

func (c *coder) resize(dimensions int) {
	if len(c.elements) == dimensions {
		return
	}
	c.elements, c.code, c.planes = make([]float32, dimensions), make([]int8, dimensions), make([]planes, signGroups(dimensions))
	c.levels = make([]int8, groupElements*len(c.planes))
	for i := range c.levels {
		c.levels[i] = math.MinInt8
	}
}

func (c *coder) encode() {
	const leastNormal = 0x1p-126
	c.step, c.square = max(f32.MaxAbs(c.elements)/math.MaxInt8, leastNormal), f32.SumOfSquares(c.elements)
	c.deviation = float32(math.Sqrt(float64(c.square) / float64(len(c.elements))))
	i8.Quantize(c.code, c.elements, c.step, 0)
	i8.Quantize(c.levels, c.elements, max(c.deviation/64, leastNormal), 0)
	slice(c.planes, c.levels)
}
