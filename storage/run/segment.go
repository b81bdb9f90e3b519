package run

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sort"
	"sync/atomic"

	"flotilla/cql/partition"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Source keeps the bytes of segments.
type Source interface {
	// SegmentBytes returns bytes that stay valid for as long as a run that holds the segment is read.
	SegmentBytes(*Segment) []byte
	// ReadAhead says that these bytes of a segment will soon be read.
	ReadAhead([]byte)
}

// Segment describes a piece of a run. Its bytes, format 1, with numbers little-endian:
//
//	| block ... | page of postings ... | filter | record of each block ... | last key of each block ... | head ... |
//	                                   |------------------------------ directory --------------------------------|
//	record: | end of block: 4 | checksum: 4 | end of last key: 4 | live until: 8 | newest timestamp: 8 |
//
// Each index of the table adds the pages and the head of a Postings.
// The descriptor has the directory's checksum, and the directory has each block's, so bytes from another
// place or time never pass.
type Segment struct {
	Run    ID
	Number uint32
	// Inherited, unless zero, names the earlier segment whose bytes this one took over in a merge.
	Inherited Name
	Layout
	Stats       Stats
	First, Last []byte

	directory atomic.Pointer[directory]
}

// Name names a segment within its file.
type Name struct {
	Run    ID
	Number uint32
}

// Name returns the segment's own name.
func (s *Segment) Name() Name { return Name{s.Run, s.Number} }

// Home returns the name under which the segment's bytes are stored.
func (s *Segment) Home() Name { return cmp.Or(s.Inherited, s.Name()) }

// Layout says where a segment's parts are.
type Layout struct {
	Blocks, BlockBytes, FilterBytes uint32
	DirectoryChecksum               uint32
	// PostingsBytes counts the pages and the heads of postings, and Coverage names their indexes.
	PostingsBytes, HeadBytes uint32
	Coverage                 term.Coverage
}

const recordBytes = 28

// directory is read on first use, and kept on the heap so that it needs checking only once.
type directory struct {
	serial  uint64 // names the segment in the cache
	data    []byte
	filter  filter
	records []byte
	keys    []byte

	postings []*Postings
}

var serials atomic.Uint64

func (s *Segment) load(source Source) *directory {
	if d := s.directory.Load(); d != nil {
		return d
	}
	data := source.SegmentBytes(s)
	if int64(len(data)) != s.Stats.Bytes {
		panic(damaged("segment %d of run %v has %d bytes, not %d", s.Number, s.Run, len(data), s.Stats.Bytes))
	}
	tail := bytes.Clone(data[s.BlockBytes+s.PostingsBytes-s.HeadBytes:])
	if Checksum(tail) != s.DirectoryChecksum {
		panic(damaged("the directory of segment %d of run %v fails its checksum", s.Number, s.Run))
	}
	keys, heads := s.FilterBytes+s.Blocks*recordBytes, len(tail)-int(s.HeadBytes)
	d := &directory{serials.Add(1), data, tail[:s.FilterBytes], tail[s.FilterBytes:keys], tail[keys:heads], decodePostings(tail[heads:], data)}
	s.directory.CompareAndSwap(nil, d)
	return s.directory.Load()
}

// Verify checks all of the segment's checksums.
func (s *Segment) Verify(source Source) {
	d := s.load(source)
	for i := range d.blocks() {
		s.checkedBlock(d, i)
	}
	for _, p := range d.postings {
		for i := range p.pageCount() {
			p.checkedPage(i)
		}
	}
}

func (s *Segment) checkedBlock(d *directory, i int) []byte {
	start, end := d.extent(i, 0)
	stored := d.data[start:end]
	if Checksum(stored) != binary.LittleEndian.Uint32(d.records[i*recordBytes+4:]) {
		panic(damaged("block %d of segment %d of run %v fails its checksum", i, s.Number, s.Run))
	}
	return stored
}

func appendRecord(dst []byte, blockEnd int, checksum uint32, keyEnd int, liveUntil row.Seconds, newest partition.Micros) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(blockEnd))
	dst = binary.LittleEndian.AppendUint32(dst, checksum)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(keyEnd))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(liveUntil))
	return binary.LittleEndian.AppendUint64(dst, uint64(newest))
}

func (d *directory) blocks() int { return len(d.records) / recordBytes }

// extent reads an end from record i, and the start from the record before.
func (d *directory) extent(i, field int) (start, end uint32) {
	at := i*recordBytes + field
	if i > 0 {
		start = binary.LittleEndian.Uint32(d.records[at-recordBytes:])
	}
	return start, binary.LittleEndian.Uint32(d.records[at:])
}

func (d *directory) lastKey(i int) []byte {
	start, end := d.extent(i, 8)
	return d.keys[start:end]
}

func (d *directory) liveUntil(i int) row.Seconds {
	return row.Seconds(binary.LittleEndian.Uint64(d.records[i*recordBytes+12:]))
}

func (d *directory) newest(i int) partition.Micros {
	return partition.Micros(binary.LittleEndian.Uint64(d.records[i*recordBytes+20:]))
}

// search returns the first block that ends at or after key.
func (d *directory) search(key []byte) int {
	return sort.Search(d.blocks(), func(i int) bool { return bytes.Compare(d.lastKey(i), key) >= 0 })
}
