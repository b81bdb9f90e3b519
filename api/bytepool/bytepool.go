// Package bytepool lends out byte buffers by size, so that a large value on its way through a node is neither
// allocated nor zeroed at each hop. What nobody borrows goes back to the garbage collector.
package bytepool

import (
	"math/bits"
	"sync"
)

const (
	minBytes = 1 << 10
	// Sizes come in classes, four for each doubling, so a buffer is at most a quarter larger than was asked.
	classesPerDoubling = 4
)

var pools [bits.UintSize * classesPerDoubling]sync.Pool

// classOf returns the largest class whose size is at most size.
func classOf(size int) int {
	shift := bits.Len(uint(size/classesPerDoubling)) - 1
	return shift*classesPerDoubling + size>>shift - classesPerDoubling
}

func sizeOf(class int) int {
	return (classesPerDoubling + class%classesPerDoubling) << (class / classesPerDoubling)
}

// Get returns an empty buffer with at least this capacity, whose memory holds what its last user left.
func Get(capacity int) *[]byte {
	class := classOf(max(capacity, minBytes)-1) + 1
	if buffer, ok := pools[class].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, 0, sizeOf(class)))
}

// Put takes back a buffer, which may be nil or have outgrown the memory that Get gave it.
func Put(buffer *[]byte) {
	if buffer != nil && cap(*buffer) >= minBytes {
		*buffer = (*buffer)[:0]
		pools[classOf(cap(*buffer))].Put(buffer)
	}
}

// Grow returns a buffer with the same bytes and room for this many more. It takes back the one given, which may be nil.
func Grow(buffer *[]byte, more int) *[]byte {
	if buffer == nil {
		return Get(more)
	}
	if cap(*buffer)-len(*buffer) >= more {
		return buffer
	}
	larger := Get(max(len(*buffer)+more, 2*cap(*buffer)))
	*larger = append(*larger, *buffer...)
	Put(buffer)
	return larger
}
