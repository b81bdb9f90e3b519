// Package embeddings makes or reads sets of vectors, for the tests and benchmarks of vector search.
package embeddings

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"

	"github.com/tphakala/simd/f32"
)

// Topics returns vectors of length 1 that resemble text embeddings. All lean one way, and most of their variance lies
// in a few directions. They form a thousand clusters of very unequal size, each wider than the distance between two
// centres, so that clusters overlap. Any two are drawn independently: leave some out to use as queries.
func Topics(seed uint64, count, dimensions int) [][]float32 {
	const (
		topics, factors               = 1000, 128
		lean, between, within, jitter = 0.5, 0.6, 0.8, 0.25
	)
	random := rand.New(rand.NewPCG(seed, 0))
	directions, centres := Gaussian(random, factors, dimensions), Gaussian(random, topics, factors)
	var variance float64
	for i, direction := range directions {
		f32.Scale(direction, direction, float32(1/math.Sqrt(float64(i+10))))
		variance += 1 / float64(i+10)
	}
	common := Gaussian(random, 1, dimensions)[0]
	vectors := Gaussian(random, count, dimensions)
	for _, v := range vectors {
		f32.Scale(v, v, jitter)
		f32.AddScaled(v, lean, common)
		place := random.Float64()
		for i, centre := range centres[int(place*place*topics)] {
			f32.AddScaled(v, float32((between*float64(centre)+within*random.NormFloat64())/math.Sqrt(variance)), directions[i])
		}
		f32.Normalize(v, v)
	}
	return vectors
}

// Gaussian returns vectors with no structure at all, which are the hardest to index.
func Gaussian(random *rand.Rand, count, dimensions int) [][]float32 {
	vectors := make([][]float32, count)
	for i := range vectors {
		vectors[i] = make([]float32, dimensions)
		for j := range dimensions {
			vectors[i][j] = float32(random.NormFloat64())
		}
	}
	return vectors
}

// ReadFile reads the fvecs format of public benchmarks: each vector is its number of elements and then those, as
// little-endian int32 and float32.
func ReadFile(path string) (vectors [][]float32, err error) {
	data, err := os.ReadFile(path)
	for err == nil && len(data) > 0 {
		dimensions := 0
		if len(data) > 4 {
			dimensions = int(binary.LittleEndian.Uint32(data))
		}
		if dimensions == 0 || dimensions >= len(data)/4 || len(vectors) > 0 && dimensions != len(vectors[0]) {
			return nil, fmt.Errorf("%s: vector %d is cut short or of another size: is it an fvecs file?", path, len(vectors))
		}
		v := make([]float32, dimensions)
		_, err = binary.Decode(data[4:], binary.LittleEndian, v)
		vectors, data = append(vectors, v), data[4+4*dimensions:]
	}
	return vectors, err
}

// Encode returns a vector as CQL serializes it.
func Encode(v []float32) []byte {
	value := make([]byte, 0, 4*len(v))
	for _, element := range v {
		value = binary.BigEndian.AppendUint32(value, math.Float32bits(element))
	}
	return value
}
