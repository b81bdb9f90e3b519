package run

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"

	"github.com/pierrec/lz4/v4"

	"flotilla/cql/partition"
	"flotilla/storage/row"
)

// A block, format 1. Numbers are varints.
//
//	| 0, or the size of the entries if LZ4 compressed them | entry ... |
//	entry: | key bytes shared with the entry before | other key bytes | body bytes |
//	       | timestamp less the one before | rest of the key | body |

const uncompressed = 0

func appendEntry(dst, key []byte, shared int, v row.Version, previous partition.Micros) []byte {
	dst = binary.AppendUvarint(dst, uint64(shared))
	dst = binary.AppendUvarint(dst, uint64(len(key)-shared))
	dst = binary.AppendUvarint(dst, uint64(len(v.Body)))
	dst = binary.AppendVarint(dst, int64(v.Timestamp-previous))
	return append(append(dst, key[shared:]...), v.Body...)
}

// block is a decoded block, which can be searched and walked both ways.
type block struct {
	data    []byte
	keys    []byte
	entries []entry
}

type entry struct {
	keyStart, keyEnd   uint32
	bodyStart, bodyEnd uint32
	timestamp          partition.Micros
}

func isCompressed(stored []byte) bool { return stored[0] != uncompressed }

// decode reuses the block's memory. It decompresses into scratch, and otherwise borrows stored.
func (b *block) decode(stored []byte, scratch *[]byte) {
	size, at := row.Uvarint(stored, 0)
	data := stored[at:]
	if size != 0 {
		*scratch = slices.Grow((*scratch)[:0], int(size))[:size]
		if n, err := lz4.UncompressBlock(data, *scratch); err != nil || n != int(size) {
			panic(damaged("a block decompresses to %d bytes, not %d: %v", n, size, err))
		}
		data = *scratch
	}
	keys, entries := b.keys[:0], b.entries[:0]
	var e entry
	for at = 0; at < len(data); at = int(e.bodyEnd) {
		var shared, unshared, bodyBytes uint64
		var step int64
		shared, at = row.Uvarint(data, at)
		unshared, at = row.Uvarint(data, at)
		bodyBytes, at = row.Uvarint(data, at)
		step, at = row.Varint(data, at)
		bodyStart := at + int(unshared)
		keys = append(keys, keys[e.keyStart:e.keyStart+uint32(shared)]...)
		keys = append(keys, data[at:bodyStart]...)
		e = entry{e.keyEnd, uint32(len(keys)), uint32(bodyStart), uint32(bodyStart) + uint32(bodyBytes), e.timestamp + partition.Micros(step)}
		entries = append(entries, e)
	}
	*b = block{data, keys, entries}
}

func (b *block) clone() block {
	return block{bytes.Clone(b.data), bytes.Clone(b.keys), slices.Clone(b.entries)}
}

func (b *block) memoryBytes() int {
	return len(b.data) + len(b.keys) + len(b.entries)*int(unsafe.Sizeof(entry{}))
}

func (b *block) key(i int) []byte {
	e := &b.entries[i]
	return b.keys[e.keyStart:e.keyEnd:e.keyEnd]
}

// search returns the first entry at or after key.
func (b *block) search(key []byte) int {
	return sort.Search(len(b.entries), func(i int) bool { return bytes.Compare(b.key(i), key) >= 0 })
}
