package ivf

import (
	"fmt"
	"unsafe"

	"github.com/tphakala/simd/i8"

	"flotilla/storage/run"
)

// entry describes a vector by its difference d from its centroid. The signs of d follow it.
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

// list is the vectors around one centroid.
type list struct {
	entries                   []byte
	codes                     []byte
	count, dimensions, stride int
}

func (x *Index) uncheckedList(i int) (l list, checksum uint32) {
	start, end, checksum := record(x.listRecords, i)
	if start > end || end > x.Vectors {
		panic(run.Damage("the head of a vector index has changed"))
	}
	stride := entryBytes + signBytes(x.Dimensions)
	return list{x.entries[start*stride : end*stride], x.codes[start*x.Dimensions : end*x.Dimensions], end - start, x.Dimensions, stride}, checksum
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

func (l *list) checksum() uint32 { return run.Checksum(l.entries) ^ run.Checksum(l.codes) }

func (l *list) entry(i int) (e *entry, signs []uint64) {
	data := l.entries[i*l.stride:][:l.stride]
	return &viewAs[entry](data)[0], viewAs[uint64](data[entryBytes:])
}

func (l *list) code(i int) []int8 { return viewAs[int8](l.codes[i*l.dimensions:][:l.dimensions]) }

func (l *list) put(i, ordinal int, difference *coder) {
	e, signs := l.entry(i)
	*e = entry{ordinal: uint32(ordinal), step: difference.step, halfSquare: difference.square / 2}
	if sum := i8.SumAbs(difference.code); sum > 0 {
		e.signScale = difference.square / (difference.step * float32(sum))
	}
	for word := range signs {
		signs[word] = difference.planes[word].high
	}
	copy(l.code(i), difference.code)
}
