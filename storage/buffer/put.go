package buffer

import (
	"bytes"
	"iter"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"flotilla/cql/partition"
	"flotilla/storage/row"
)

// Put adds a copy of a version under a key. v must not be in the memory of scratch.
func (t *Table) Put(key []byte, v row.Version, scratch *row.Merger) {
	a := &t.buffer.arena
	prefix := row.Prefix(key)
	hash := hashOf(prefix)
	headRef := t.findPartition(prefix, hash)
	isNew := headRef == 0
	if isNew {
		headRef, _ = a.newNode(nil, t.height)
	}
	head := a.node(headRef)
	kind := key[len(prefix)]
	if kind == row.KindIntervals {
		t.hasIntervals.Store(true)
	}
	t.dataBytes.Add(int64(len(key) + len(v.Body)))

	var path [maxHeight]ref
	at := t.search(headRef, key, &path)
	if at == 0 || !bytes.Equal(a.node(at).key(), key) {
		at = t.insert(key, headRef, &path)
	}
	n := a.node(at)
	replaced := n.latest.load()
	v, under := t.absorb(kind, v, replaced, scratch)

	t.buffer.written++
	writeRef := a.allocate(int(unsafe.Sizeof(write{})) + len(v.Body))
	w := a.write(writeRef)
	*w = write{int64(v.Timestamp), t.buffer.written, uint32(len(v.Body)), at, replaced, under, head.latest.load(), t.latest.load()}
	copy(w.body(), v.Body)
	n.latest.store(writeRef)
	head.latest.store(writeRef)
	t.latest.store(writeRef)
	if isNew {
		t.addPartition(prefix, hash, headRef)
	}
}

// absorb merges v with the key's earlier writes for as long as they are not much larger, and returns the
// first that it left. Merging all would copy a large collection for each new element, and merging none
// would make each read of a hot row walk its history. This way both costs are logarithmic.
func (t *Table) absorb(kind byte, v row.Version, under ref, scratch *row.Merger) (row.Version, ref) {
	if under == 0 || (kind != row.KindIntervals && v.Settled() != 0) {
		return v, 0
	}
	var few [8]row.Version
	versions := append(few[:0], v)
	for size := len(v.Body); under != 0; {
		w := t.buffer.arena.write(under)
		if int(w.bodyBytes) > 2*size+smallBodyBytes {
			break
		}
		versions, under = append(versions, w.version()), w.under
		size += int(w.bodyBytes)
	}
	switch {
	case len(versions) == 1:
	case kind == row.KindIntervals:
		v, _ = row.Cover(versions).Merge(0)
	default:
		scratch.Load(versions)
		v = scratch.Version()
	}
	return v, under
}

// A body this small is cheaper to copy than to merge on every read.
const smallBodyBytes = 256

func (w *write) version() row.Version {
	return row.Version{Timestamp: partition.Micros(w.timestamp), Body: w.body()}
}

// search returns a partition's first node at or after key, and notes the node before that on each level.
func (t *Table) search(head ref, key []byte, path *[maxHeight]ref) (found ref) {
	a := &t.buffer.arena
	at, n := head, a.node(head)
	for level := t.height - 1; level >= 0; level-- {
		for {
			next := n.next[level].load()
			if next == 0 || next == found || bytes.Compare(a.node(next).key(), key) >= 0 {
				found = next
				break
			}
			at, n = next, a.node(next)
		}
		path[level] = at
	}
	return found
}

func (t *Table) insert(key []byte, head ref, path *[maxHeight]ref) ref {
	a := &t.buffer.arena
	height := 1
	if t.height > 1 {
		height = min(1+bits.TrailingZeros32(rand.Uint32())/2, t.height)
	}
	at, n := a.newNode(key, height)
	if path[0] != head {
		n.previous.store(path[0])
	}
	for level := range height {
		before := &a.node(path[level]).next[level]
		if next := before.load(); next != 0 {
			n.next[level].store(next)
			if level == 0 {
				a.node(next).previous.store(at)
			}
		}
		before.store(at)
	}
	return at
}

// WrittenBetween yields the keys of a partition's writes with a sequence in (after, through].
func (t *Table) WrittenBetween(prefix []byte, after, through Sequence) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		a := &t.buffer.arena
		head := t.findPartition(prefix, hashOf(prefix))
		if head == 0 {
			return
		}
		for at := a.node(head).latest.load(); at != 0; {
			w := a.write(at)
			if w.sequence <= after || (w.sequence <= through && !yield(a.node(w.node).key())) {
				return
			}
			at = w.earlier
		}
	}
}
