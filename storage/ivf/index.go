// Package ivf builds and searches an inverted file: vectors grouped in lists around centroids, each kept as its
// difference from the centroid in a byte and a bit for each element. An index never changes, and is searched in place. It only
// proposes keys: whether their rows still exist, and how near they really are, is for the caller to find out.
//
// Like package run, it does no I/O and panics with a run.Damage when a check fails.
package ivf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"
	"sync/atomic"
	"unsafe"

	"flotilla/storage/run"
)

// Layout describes the bytes of an index, format 1. Numbers are little-endian.
//
//	| centre | centroid ... | record of each list ... | sketch of each list ... | code ... | record of each key ... | key ... |
//	|--------------------- head ----------------------|
//	centroid:       | element, rotated: float32 ... |     the centre is the mean of them
//	record of list: | end of its sketch and codes, counted in vectors: 4 | checksum of both: 4 |
//	sketch:         | entry of each vector: 16 ... | its first 128 signs: 16 ... | its next 128 ... |
//	code:           | difference from the centroid, in steps: int8 ... |
//	record of key:  | end: 4 | checksum: 4 |
//
// Keys ascend, and a vector's ordinal is the position of its key.
type Layout struct {
	Dimensions   int    `json:"dimensions"`
	Vectors      int    `json:"vectors"`
	Lists        int    `json:"lists"`
	Bytes        int    `json:"bytes"`
	HeadChecksum uint32 `json:"head_checksum"`
}

const recordBytes = 8

// VectorBytes returns what one vector adds to an index.
func VectorBytes(dimensions int, key []byte) int {
	return sketchBytes(dimensions) + dimensions + recordBytes + len(key)
}

func (l Layout) headBytes() int { return 4*l.Dimensions + l.Lists*(4*l.Dimensions+recordBytes) }

// Index is an inverted file. It is safe for concurrent use.
type Index struct {
	Layout
	centre                                         []float32
	centroids                                      centroids
	listRecords, sketches, codes, keyRecords, keys []byte
	// checked says which lists have passed their checksum. Checking on every use would double the cost of a search.
	checked []atomic.Bool
}

// Open returns the index in data, which it borrows.
func Open(layout Layout, data []byte) *Index {
	if len(data) != layout.Bytes || run.Checksum(data[:layout.headBytes()]) != layout.HeadChecksum {
		panic(run.Damage("the head of a vector index fails its checksum"))
	}
	return cut(layout, data)
}

func cut(layout Layout, data []byte) *Index {
	take := func(n int) (part []byte) {
		part, data = data[:n], data[n:]
		return part
	}
	x := &Index{Layout: layout, checked: make([]atomic.Bool, layout.Lists)}
	x.centre = viewAs[float32](take(4 * x.Dimensions))
	x.centroids = centroids{viewAs[float32](take(4 * x.Lists * x.Dimensions)), x.Dimensions}
	x.listRecords, x.sketches = take(x.Lists*recordBytes), take(x.Vectors*sketchBytes(x.Dimensions))
	x.codes, x.keyRecords = take(x.Vectors*x.Dimensions), take(x.Vectors*recordBytes)
	x.keys = data
	return x
}

// viewAs relies on the processor being little-endian and loading from any address, as amd64 and arm64 do.
func viewAs[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(*new(T))))
}

// record reads record i, and takes the start from the one before.
func record(records []byte, i int) (start, end int, checksum uint32) {
	at := i * recordBytes
	if i > 0 {
		start = int(binary.LittleEndian.Uint32(records[at-recordBytes:]))
	}
	return start, int(binary.LittleEndian.Uint32(records[at:])), binary.LittleEndian.Uint32(records[at+4:])
}

func putRecord(records []byte, i, end int, checksum uint32) {
	binary.LittleEndian.PutUint32(records[i*recordBytes:], uint32(end))
	binary.LittleEndian.PutUint32(records[i*recordBytes+4:], checksum)
}

// Key returns the key with an ordinal.
func (x *Index) Key(ordinal int) []byte {
	if ordinal < x.Vectors {
		start, end, checksum := record(x.keyRecords, ordinal)
		if start < end && end <= len(x.keys) && run.Checksum(x.keys[start:end]) == checksum {
			return x.keys[start:end:end]
		}
	}
	panic(run.Damage(fmt.Sprintf("key %d of a vector index fails its checksum", ordinal)))
}

// Seek returns the ordinal of the first key at or after key, or the number of vectors.
func (x *Index) Seek(key []byte) int {
	switch { // Most searches are of a whole index.
	case x.Vectors == 0 || bytes.Compare(x.Key(0), key) >= 0:
		return 0
	case bytes.Compare(x.Key(x.Vectors-1), key) < 0:
		return x.Vectors
	}
	return sort.Search(x.Vectors, func(i int) bool { return bytes.Compare(x.Key(i), key) >= 0 })
}

// Verify checks all the checksums of an index that was just opened.
func (x *Index) Verify() {
	for i := range x.Lists {
		x.list(i)
	}
	for i := range x.Vectors {
		x.Key(i)
	}
}
