package buffer

import (
	"sync/atomic"
	"unsafe"
)

// ref is a place in an arena, or 0 for none: | chunk: 18 bits | offset in words: 14 bits |.
type ref uint32

const (
	wordBytes  = 8
	offsetBits = 14
	// Chunks start small, as most of a node's buffers are nearly empty.
	minChunkBytes = 4 << 10
	maxChunkBytes = wordBytes << offsetBits
	// A larger record gets a chunk to itself, which bounds the waste at a chunk's end.
	maxSharedBytes = maxChunkBytes / 8
	// A node is cut short after its last link, but Go's pointer checks want room for all of it.
	chunkSlackBytes = int(unsafe.Sizeof(node{}))
)

// arena holds records in large chunks, in which the garbage collector has no pointers to follow.
type arena struct {
	chunks     atomic.Pointer[[][]byte]
	next       ref
	free       int
	chunkBytes int
	bytes      int
}

func (a *arena) allocate(size int) ref {
	size = (size + wordBytes - 1) &^ (wordBytes - 1)
	if size > maxSharedBytes {
		return a.addChunk(size + chunkSlackBytes)
	}
	for size > a.free {
		a.chunkBytes = min(max(2*a.chunkBytes, minChunkBytes), maxChunkBytes)
		a.next, a.free = a.addChunk(a.chunkBytes), a.chunkBytes-chunkSlackBytes
	}
	at := a.next
	a.next += ref(size / wordBytes)
	a.free -= size
	return at
}

func (a *arena) addChunk(size int) ref {
	chunks := [][]byte{nil} // so that no record is at 0
	if old := a.chunks.Load(); old != nil {
		chunks = *old
	}
	chunks = append(chunks, make([]byte, size))
	a.chunks.Store(&chunks)
	a.bytes += size
	return ref(len(chunks)-1) << offsetBits
}

func (a *arena) pointer(at ref) unsafe.Pointer {
	return unsafe.Pointer(&(*a.chunks.Load())[at>>offsetBits][at&(1<<offsetBits-1)*wordBytes])
}

// link is a ref that readers follow while the writer changes it.
type link struct{ to atomic.Uint32 }

func (l *link) load() ref    { return ref(l.to.Load()) }
func (l *link) store(to ref) { l.to.Store(uint32(to)) }

// With one node in four promoted, eight levels serve the rows that one buffer can hold.
const maxHeight = 8

// node is one key in a partition's skip list. Only height links exist, and the key follows them. The head of
// the list has no key; its latest is the partition's last write.
type node struct {
	latest   link
	previous link
	keyBytes uint32
	height   uint32
	next     [maxHeight]link
}

func (a *arena) newNode(key []byte, height int) (ref, *node) {
	at := a.allocate(int(unsafe.Offsetof(node{}.next)) + height*int(unsafe.Sizeof(link{})) + len(key) + 1)
	n := a.node(at)
	n.keyBytes, n.height = uint32(len(key)), uint32(height)
	copy(n.key(), key)
	return at, n
}

func (a *arena) node(at ref) *node { return (*node)(a.pointer(at)) }

func (n *node) key() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(&n.next), uintptr(n.height)*unsafe.Sizeof(link{}))), n.keyBytes)
}

// write is one version of a key. It never changes once it is linked, and its body follows it.
type write struct {
	timestamp int64
	sequence  Sequence
	bodyBytes uint32
	node      ref
	replaced  ref // the key's write before this one, for readers that began earlier
	under     ref // the newest of the key's writes that is not merged into this one
	earlier   ref // the partition's write before this one
	before    ref // the table's write before this one
}

func (a *arena) write(at ref) *write { return (*write)(a.pointer(at)) }

func (w *write) body() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(w), unsafe.Sizeof(write{}))), w.bodyBytes)
}
