package ivf

import (
	"fmt"
	"unsafe"

	"github.com/tphakala/simd/i8"

	"flotilla/storage/run"
)

// entry describes a vector by its difference d from its centroid.
type entry struct {
	ordinal uint32
	// step is what 1 stands for in the code.
	step float32
	// halfSquare is |d|²/2.
	halfSquare float32
	// signScale is |d|²/Σ|dᵢ|, which turns a dot product with the signs into an unbiased guess at one with d.
	signScale float32
}

const entryBytes = int(unsafe.Sizeof(entry{}))

// sketchBytes is the size of a vector's entry and signs.
func sketchBytes(dimensions int) int { return entryBytes + groupBytes*signGroups(dimensions) }

// list is the vectors around one centroid.
type list struct {
	sketches, codes []byte
	entries         []entry // in sketches, and so are signs
	signs           []signGroup
	dimensions      int
}

func (x *Index) uncheckedList(i int) (l list, checksum uint32) {
	start, end, checksum := record(x.listRecords, i)
	if start > end || end > x.Vectors {
		panic(run.Damage("the head of a vector index has changed"))
	}
	size := sketchBytes(x.Dimensions)
	l = list{sketches: x.sketches[start*size : end*size], codes: x.codes[start*x.Dimensions : end*x.Dimensions], dimensions: x.Dimensions}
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

func (l *list) code(i int) []int8 { return viewAs[int8](l.codes[i*l.dimensions:][:l.dimensions]) }

func (l *list) put(i, ordinal int, difference *coder) {
	e := &l.entries[i]
	*e = entry{ordinal: uint32(ordinal), step: difference.step, halfSquare: difference.square / 2}
	if sum := i8.SumAbs(difference.code); sum > 0 {
		e.signScale = difference.square / (difference.step * float32(sum))
	}
	for group := range difference.planes {
		l.group(group)[i] = difference.planes[group].high
	}
	copy(l.code(i), difference.code)
}
