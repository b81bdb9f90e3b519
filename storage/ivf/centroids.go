package ivf

import (
	"math"
	"math/rand/v2"

	"github.com/tphakala/simd/f32"
)

// More rounds of k-means, or more samples, cost build time and add no recall.
const (
	trainingRounds     = 5
	samplesPerCentroid = 24
)

// centroids is vectors side by side.
type centroids struct {
	elements   []float32
	dimensions int
}

func (c centroids) count() int         { return len(c.elements) / c.dimensions }
func (c centroids) at(i int) []float32 { return c.elements[i*c.dimensions:][:c.dimensions] }

// nearest measures distances directly. Dot products are faster, but lose small distances far from the origin.
func (c centroids) nearest(v []float32) (nearest int) {
	least := float32(math.Inf(1))
	for i := range c.count() {
		if distance := f32.EuclideanDistance(c.at(i), v); distance < least {
			nearest, least = i, distance
		}
	}
	return nearest
}

// train places the centroids by k-means over samples that are in random order, and at least as many.
func (c centroids) train(samples [][]float32, random *rand.Rand) {
	for i := range c.count() {
		copy(c.at(i), samples[i])
	}
	sums, members := centroids{make([]float32, len(c.elements)), c.dimensions}, make([]int, c.count())
	for round := range trainingRounds {
		clear(sums.elements)
		clear(members)
		for _, sample := range samples {
			i := c.nearest(sample)
			f32.Add(sums.at(i), sums.at(i), sample)
			members[i]++
		}
		for i, count := range members {
			if count <= 1 && round < trainingRounds-1 { // It attracts nothing: try it elsewhere.
				copy(c.at(i), samples[random.IntN(len(samples))])
			} else if count > 0 {
				f32.Scale(c.at(i), sums.at(i), 1/float32(count))
			}
		}
	}
}
