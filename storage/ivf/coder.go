package ivf

import (
	"math"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

// coder rounds a vector to whole steps, of which its largest element has 127.
type coder struct {
	elements []float32 // filled by the caller

	step, square float32
	code         []int8
	planes       []planes
}

func (c *coder) resize(dimensions int) {
	if len(c.elements) == dimensions {
		return
	}
	padded := make([]int8, dimensions+64)
	for i := range padded {
		padded[i] = math.MinInt8
	}
	c.elements, c.code, c.planes = make([]float32, dimensions), padded[:dimensions], make([]planes, signBytes(dimensions)/8)
}

func (c *coder) encode() {
	const leastNormal = 0x1p-126
	c.step, c.square = max(f32.MaxAbs(c.elements)/math.MaxInt8, leastNormal), f32.SumOfSquares(c.elements)
	i8.Quantize(c.code, c.elements, c.step, 0)
	slice(c.planes, c.code)
}
