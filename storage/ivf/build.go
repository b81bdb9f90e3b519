package ivf

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"

	"flotilla/storage/run"
)

// Vectors yields ascending keys with their vectors, both borrowed.
type Vectors = iter.Seq2[[]byte, []float32]

// Build returns an index of count vectors. It reads them three times, so that it needs to hold
// only a sample.
func Build(dimensions, count int, vectors Vectors) (Layout, []byte) {
	// Half of the usual number of lists, as a centroid costs a search as much as fifty vectors do.
	layout := Layout{Dimensions: dimensions, Vectors: count, Lists: int(math.Ceil(math.Sqrt(float64(count)) / 2))}
	random := rand.New(rand.NewPCG(uint64(count), uint64(dimensions)))
	places := random.Perm(count)
	samples := make([][]float32, min(count, layout.Lists*samplesPerCentroid))
	ordinal := 0
	layout.Bytes = layout.headBytes()
	for key, v := range vectors {
		if place := places[ordinal]; place < len(samples) {
			samples[place] = slices.Clone(v)
		}
		layout.Bytes += VectorBytes(dimensions, key)
		ordinal++
	}
	data := make([]byte, layout.Bytes)
	x := cut(layout, data)
	x.centroids.train(samples, random)
	x.fill(x.assign(vectors), vectors)
	layout.HeadChecksum = run.Checksum(data[:layout.headBytes()])
	return layout, data
}

// assign sizes the lists, and returns that of each vector.
func (x *Index) assign(vectors Vectors) (homes []int) {
	sizes := make([]int, x.Lists)
	for _, v := range vectors {
		home := x.centroids.nearest(v)
		homes = append(homes, home)
		sizes[home]++
	}
	end := 0
	for i, size := range sizes {
		end += size
		putRecord(x.listRecords, i, end, 0)
	}
	return homes
}

func (x *Index) fill(homes []int, vectors Vectors) {
	for i := range x.Lists {
		rotate(x.centroids.at(i))
		f32.AddScaled(x.centre, 1/float32(x.Lists), x.centroids.at(i))
	}
	difference := make([]float32, x.Dimensions)
	filled := make([]int, x.Lists)
	ordinal, keysEnd := 0, 0
	for key, v := range vectors {
		home := homes[ordinal]
		l, _ := x.uncheckedList(home)
		x.subtract(difference, v, home)
		l.put(filled[home], ordinal, difference, x.centre)
		keysEnd += copy(x.keys[keysEnd:], key)
		putRecord(x.keyRecords, ordinal, keysEnd, run.Checksum(key))
		filled[home]++
		ordinal++
	}
	end := 0
	for i := range x.Lists {
		l, _ := x.uncheckedList(i)
		end += len(l.entries)
		putRecord(x.listRecords, i, end, l.checksum())
	}
}

// subtract sets dst to a vector's difference from the centroid of a list.
func (x *Index) subtract(dst, v []float32, list int) {
	copy(dst, v)
	rotate(dst)
	f32.Sub(dst, dst, x.centroids.at(list))
}

// Audit returns an error unless the index holds each of the vectors under its key. It may hold others.
func (x *Index) Audit(vectors Vectors) error {
	type place struct{ list, entry int }
	places := make(map[int]place, x.Vectors)
	for i := range x.Lists {
		l := x.list(i)
		for at, e := range l.entries {
			places[int(e.ordinal)] = place{i, at}
		}
	}
	stored, actual := make([]float32, x.Dimensions), make([]float32, x.Dimensions)
	for key, v := range vectors {
		ordinal := x.Seek(key)
		at, listed := places[ordinal]
		if !listed || !bytes.Equal(x.Key(ordinal), key) {
			return fmt.Errorf("it lacks the row with key %x", key)
		}
		l := x.list(at.list)
		e := &l.entries[at.entry]
		i8.Dequantize(stored, l.code(at.entry), e.step, 0)
		x.subtract(actual, v, at.list)
		f32.Sub(stored, stored, actual)
		// The index may come from a processor that rounds differently.
		if f32.MaxAbs(stored) > e.step+rounding*float32(math.Sqrt(float64(f32.SumOfSquares(v)))) {
			return fmt.Errorf("it has another vector for the row with key %x", key)
		}
	}
	return nil
}
