package ivf

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"

	"flotilla/storage/run"
)

// entry describes a vector by its difference d from its centroid.
type entry struct {
	ordinal uint32
	// step is what 1 stands for in the code.
	step float32
	// bias is the part of a distance that does not depend on the query: see Searcher.
	bias float32
	// signScale is |d|²/Σ|dᵢ|, which turns a dot product with the signs into an unbiased guess at one with d.
	signScale float32
}

const entryBytes = int(unsafe.Sizeof(entry{}))

// sketchBytes is the size of a vector's entry and signs.
func sketchBytes(dimensions int) int { return entryBytes + groupBytes*signGroups(dimensions) }

// list is the vectors around one centroid.
type list struct {
	centroid        []float32
	sketches, codes []byte
	entries         []entry // in sketches, and so are signs
	signs           []signGroup
}

func (x *Index) uncheckedList(i int) (l list, checksum uint32) {
	start, end, checksum := record(x.listRecords, i)
	if start > end || end > x.Vectors {
		panic(run.Damage("the head of a vector index has changed"))
	}
	size := sketchBytes(x.Dimensions)
	l = list{centroid: x.centroids.at(i), sketches: x.sketches[start*size : end*size], codes: x.codes[start*x.Dimensions : end*x.Dimensions]}
	l.entries, l.signs = viewAs[entry](l.sketches)[:end-start], viewAs[signGroup](l.sketches[(end-start)*entryBytes:])
	return l, checksum
}

func (x *Index) list(i int) list {
	l, checksum := x.uncheckedList(i)
	if !x.checked[i].Load() {
		if l.checksum() != checksum {
			panic(run.Damage(fmt.Sprintf("list %d of a vector index fails its checksum", i)))
		}
		x.checked[i].Store(true)
	}
	return l
}

func (l *list) checksum() uint32 { return run.Checksum(l.sketches) ^ run.Checksum(l.codes) }

// group returns one group of signs of each vector.
func (l *list) group(i int) []signGroup { return l.signs[i*len(l.entries):][:len(l.entries)] }

func (l *list) code(i int) []int8 { return viewAs[int8](l.codes[i*len(l.centroid):][:len(l.centroid)]) }

// put stores a vector's difference from the centroid.
func (l *list) put(i, ordinal int, difference, centre []float32) {
	const leastNormal = 0x1p-126
	square, e := f32.SumOfSquares(difference), &l.entries[i]
	*e = entry{ordinal: uint32(ordinal), step: max(f32.MaxAbs(difference)/math.MaxInt8, leastNormal), bias: square / 2}
	for at, element := range difference {
		e.bias += (l.centroid[at] - centre[at]) * element
	}
	i8.Quantize(l.code(i), difference, e.step, 0)
	if sum := i8.SumAbs(l.code(i)); sum > 0 {
		e.signScale = square / (e.step * float32(sum))
	}
	for group := range signGroups(len(difference)) {
		l.group(group)[i], _ = signsOf(difference, group, 0)
	}
}
