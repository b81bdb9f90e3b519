package run

import (
	"bytes"
	"encoding/binary"
	"sort"
	"sync/atomic"

	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Postings lists some entries by their terms in one index. A posting is one term of one entry, and has its ordinal
// in this order. Format 1, with fixed numbers little-endian and the others varints:
//
//	page:    | term ... |                                                   ascending
//	term:    | length | bytes | count | place less the one before ... |
//	head:    | index: 8 | start of pages: 4 | pages: 4 | filter bytes: 4 | postings: 4 |
//	         | filter of terms | record of each page ... | last term of each page ... |
//	record:  | end of page: 4 | checksum: 4 | end of last term: 4 | end of ordinals: 4 |
//
// Like a segment's directory, the head is kept in memory, and a page is checked each time that it is read.
type Postings struct {
	id             term.ID
	count          int
	filter         filter
	records, terms []byte
	pages          []byte

	stale atomic.Pointer[staleHistory]
	// atlas, and the searches that had none and found nothing, are those of a group that begins here.
	atlas  atomic.Pointer[atlas]
	misses atomic.Uint32
}

const (
	// A page is searched from its start, and a range of terms opens one in every segment.
	postingsPageBytes   = 256
	postingsHeaderBytes = 24
	pageRecordBytes     = 16
)

// The fields of a page's record that hold ends.
const (
	pageEnd     = 0
	termEnd     = 8
	ordinalsEnd = 12
)

// Place says where an entry is. Places ascend with keys.
type Place uint32

// decode reads a head off the front of heads. Its pages are in data.
func (p *Postings) decode(heads, data []byte) (rest []byte) {
	field := func(at int) int { return int(binary.LittleEndian.Uint32(heads[at:])) }
	p.id, p.pages, p.count = term.ID(binary.LittleEndian.Uint64(heads)), data[field(8):], field(20)
	filterEnd := postingsHeaderBytes + field(16)
	recordsEnd := filterEnd + field(12)*pageRecordBytes
	p.filter, p.records, rest = heads[postingsHeaderBytes:filterEnd], heads[filterEnd:recordsEnd], heads[recordsEnd:]
	var pageBytes, termBytes uint32
	if last := p.pageCount() - 1; last >= 0 {
		_, pageBytes = p.extent(last, pageEnd)
		_, termBytes = p.extent(last, termEnd)
	}
	p.pages, p.terms = p.pages[:pageBytes], rest[:termBytes]
	return rest[termBytes:]
}

func decodePostings(heads, data []byte) (all []*Postings) {
	for len(heads) > 0 {
		p := new(Postings)
		all, heads = append(all, p), p.decode(heads, data)
	}
	return all
}

// Postings returns the segment's postings in an index, or nil if it was written without.
func (s *Segment) Postings(source Source, id term.ID) *Postings {
	if s.Coverage == 0 {
		return nil
	}
	for _, p := range s.load(source).postings {
		if p.id == id {
			return p
		}
	}
	return nil
}

// Bytes returns the size of the pages and the head.
func (p *Postings) Bytes() int {
	return len(p.pages) + postingsHeaderBytes + len(p.filter) + len(p.records) + len(p.terms)
}

func (p *Postings) pageCount() int { return len(p.records) / pageRecordBytes }

// extent reads an end from record i, and the start from the record before.
func (p *Postings) extent(i, field int) (start, end uint32) {
	at := i*pageRecordBytes + field
	if i > 0 {
		start = binary.LittleEndian.Uint32(p.records[at-pageRecordBytes:])
	}
	return start, binary.LittleEndian.Uint32(p.records[at:])
}

func (p *Postings) lastTerm(i int) []byte {
	start, end := p.extent(i, termEnd)
	return p.terms[start:end]
}

func (p *Postings) checkedPage(i int) []byte {
	start, end := p.extent(i, pageEnd)
	page := p.pages[start:end]
	if Checksum(page) != binary.LittleEndian.Uint32(p.records[i*pageRecordBytes+4:]) {
		panic(damaged("page %d of the postings in index %x fails its checksum", i, p.id))
	}
	return page
}

// each visits, in order, the postings of a span's terms that are not stale.
func (p *Postings) each(span *term.Span, stale ordinals, visit func(term []byte, place Place, ordinal uint32)) {
	if span.Single && !p.filter.mayHold(Probe(span.Hash)) {
		return
	}
	first := sort.Search(p.pageCount(), func(i int) bool { return bytes.Compare(p.lastTerm(i), span.Low) >= 0 })
	for i := first; i < p.pageCount() && (i == first || span.EndsAfter(p.lastTerm(i-1))); i++ {
		ordinal, end := p.extent(i, ordinalsEnd)
		if stale.hasAll(ordinal, end) {
			continue
		}
		for page, at, wanted := p.checkedPage(i), 0, i > first; at < len(page); {
			term := page[at+1 : at+1+int(page[at])]
			if wanted = wanted || bytes.Compare(term, span.Low) >= 0; wanted && !span.EndsAfter(term) {
				return
			}
			var count, place, step uint64
			for count, at = row.Uvarint(page, at+1+len(term)); count > 0; count, ordinal = count-1, ordinal+1 {
				step, at = row.Uvarint(page, at)
				if place += step; wanted && !stale.has(ordinal) {
					visit(term, Place(place), ordinal)
				}
			}
			if wanted && span.Single {
				return
			}
		}
	}
}

// All visits every posting.
func (p *Postings) All(visit func(term []byte, place Place)) {
	p.each(new(term.Span), nil, func(term []byte, place Place, _ uint32) { visit(term, place) })
}
