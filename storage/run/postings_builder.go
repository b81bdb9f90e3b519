package run

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Indexer builds the Postings of entries that come in key order, for some of a table's indexes. It is reusable,
// and its zero value has no index.
type Indexer struct {
	table   *schema.Table
	now     row.Seconds
	indexes []term.Index
	lists   []postingsBuilder // one for each index
	deriver term.Deriver
}

// Reset starts over. What has expired by now gets no posting.
func (x *Indexer) Reset(table *schema.Table, indexes []term.Index, now row.Seconds) {
	x.table, x.indexes, x.now = table, indexes, now
	x.lists = slices.Grow(x.lists[:0], len(indexes))[:len(indexes)]
	for i := range x.lists {
		x.lists[i].reset()
	}
}

// Add posts the terms of an entry.
func (x *Indexer) Add(key []byte, v row.Version, place Place) {
	if len(x.indexes) == 0 {
		return
	}
	if live := x.deriver.Live(x.table, key, v, x.now); live != nil {
		for i := range x.indexes {
			x.deriver.Each(&x.indexes[i], x.table, key, live, func(term []byte) { x.lists[i].add(term, place) })
		}
	}
}

// bytesWith returns about what finish would append after one more entry.
func (x *Indexer) bytesWith(entryBytes int) (size int) {
	for i := range x.lists {
		size += x.lists[i].size() + entryOverheadBytes
	}
	return size + min(size, entryBytes)
}

// finish appends the pages to data and the heads to heads, and forgets the entries.
func (x *Indexer) finish(data, heads []byte) (_, _ []byte) {
	for i := range x.lists {
		data, heads = x.lists[i].finish(x.indexes[i].ID, data, heads)
		x.lists[i].reset()
	}
	return data, heads
}

// Postings returns those of each index, in new memory, and forgets the entries.
func (x *Indexer) Postings() []*Postings {
	data, heads := x.finish(nil, nil)
	return decodePostings(heads, data)
}

// postingsBuilder gathers the postings of one index. It finds terms by hash, so that it knows its size at all
// times and sorts each term once.
type postingsBuilder struct {
	slots    []uint32 // open addressing: a position in terms plus one, or 0
	terms    []postedTerm
	texts    []byte
	postings []posting
	// pageBytes is the size of all pages, if each count takes one byte.
	pageBytes int

	order          []sortedTerm
	records, lasts []byte
}

type postedTerm struct {
	hash       uint64
	start, end uint32 // in texts
	// first and last are the ends of its list in postings.
	first, last, count uint32
}

type posting struct {
	place Place
	next  uint32
}

type sortedTerm struct {
	front uint64 // it decides most comparisons
	term  uint32
}

func (b *postingsBuilder) reset() {
	clear(b.slots)
	b.terms, b.texts, b.postings, b.pageBytes = b.terms[:0], b.texts[:0], b.postings[:0], 0
}

func (b *postingsBuilder) text(t *postedTerm) []byte { return b.texts[t.start:t.end] }

func (b *postingsBuilder) size() int {
	pages := min(b.pageBytes/(postingsPageBytes*7/8)+1, len(b.terms))
	return postingsHeaderBytes + filterBytes(len(b.terms)) + b.pageBytes + pages*(pageRecordBytes+len(b.texts)/max(len(b.terms), 1))
}

func (b *postingsBuilder) add(text []byte, place Place) {
	if 2*len(b.terms) >= len(b.slots) {
		b.slots = make([]uint32, max(2*len(b.slots), 64))
		for i := range b.terms {
			*b.slot(b.text(&b.terms[i]), b.terms[i].hash) = uint32(i + 1)
		}
	}
	hash, added, step := term.Hash(text), uint32(len(b.postings)), place
	if slot := b.slot(text, hash); *slot == 0 {
		start := uint32(len(b.texts))
		b.texts, b.pageBytes = append(b.texts, text...), b.pageBytes+len(text)+2
		b.terms = append(b.terms, postedTerm{hash, start, uint32(len(b.texts)), added, added, 1})
		*slot = uint32(len(b.terms))
	} else {
		t := &b.terms[*slot-1]
		if step -= b.postings[t.last].place; step == 0 {
			return
		}
		b.postings[t.last].next, t.last = added, added
		t.count++
	}
	b.postings = append(b.postings, posting{place: place})
	b.pageBytes += (bits.Len32(uint32(step|1)) + 6) / 7
}

// slot returns the one that has a term, or else the empty one where it belongs.
func (b *postingsBuilder) slot(text []byte, hash uint64) *uint32 {
	for i := int(uint32(hash)); ; i++ {
		slot := &b.slots[i&(len(b.slots)-1)]
		if *slot == 0 || b.terms[*slot-1].hash == hash && bytes.Equal(b.text(&b.terms[*slot-1]), text) {
			return slot
		}
	}
}

func (b *postingsBuilder) sort() {
	b.order = b.order[:0]
	for i := range b.terms {
		b.order = append(b.order, sortedTerm{frontOf(b.text(&b.terms[i])), uint32(i)})
	}
	slices.SortFunc(b.order, func(x, y sortedTerm) int {
		if x.front != y.front {
			return cmp.Compare(x.front, y.front)
		}
		return bytes.Compare(b.text(&b.terms[x.term]), b.text(&b.terms[y.term]))
	})
}

func (b *postingsBuilder) finish(id term.ID, data, heads []byte) (_, _ []byte) {
	b.sort()
	b.records, b.lasts = b.records[:0], b.lasts[:0]
	start, pageStart, ordinals := len(data), len(data), 0
	for i, sorted := range b.order {
		t := &b.terms[sorted.term]
		data, ordinals = b.appendTerm(data, t), ordinals+int(t.count)
		// A long list gets a page to itself, so that no search passes over it.
		if i+1 == len(b.order) || len(data)-pageStart+int(b.terms[b.order[i+1].term].count) >= postingsPageBytes {
			b.lasts = append(b.lasts, b.text(t)...)
			b.records = appendFields(b.records, len(data)-start, int(Checksum(data[pageStart:])), len(b.lasts), ordinals)
			pageStart = len(data)
		}
	}
	size := filterBytes(len(b.terms))
	heads = appendFields(binary.LittleEndian.AppendUint64(heads, uint64(id)), start, len(b.records)/pageRecordBytes, size, ordinals)
	heads = append(heads, make([]byte, size)...)
	for i := range b.terms {
		filter(heads[len(heads)-size:]).add(Probe(b.terms[i].hash))
	}
	return data, append(append(heads, b.records...), b.lasts...)
}

func (b *postingsBuilder) appendTerm(dst []byte, t *postedTerm) []byte {
	dst = binary.AppendUvarint(append(append(dst, byte(t.end-t.start)), b.text(t)...), uint64(t.count))
	at, previous := t.first, Place(0)
	for range t.count {
		p := b.postings[at]
		dst, at, previous = binary.AppendUvarint(dst, uint64(p.place-previous)), p.next, p.place
	}
	return dst
}

func appendFields(dst []byte, fields ...int) []byte {
	for _, field := range fields {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(field))
	}
	return dst
}
