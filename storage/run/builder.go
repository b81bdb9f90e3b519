package run

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pierrec/lz4/v4"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Sizes are the sizes at which a Builder cuts. A larger entry gets a block and a segment to itself.
type Sizes struct{ BlockBytes, SegmentBytes int }

const (
	// What an entry may add beyond its key and body: its numbers, its probes, and a new block's record.
	entryOverheadBytes = 64
	// After a block that LZ4 could not shrink by an eighth, this many are not tried.
	blocksBetweenTries = 15
)

// Built is a new segment with its bytes.
type Built struct {
	*Segment
	Bytes []byte
}

// Builder turns entries that come in key order into segments. It is reusable.
type Builder struct {
	sizes  Sizes
	run    ID
	number uint32
	built  []Built

	// The segment in hand.
	data, records, lastKeys []byte
	first                   []byte
	probes                  []Probe
	stats                   Stats
	indexer                 Indexer
	heads                   []byte
	purges, expiries        []row.Seconds // of a sample of its entries

	// The block in hand.
	entries   []byte
	count     int
	keyBytes  int
	key       []byte
	timestamp partition.Micros
	newest    partition.Micros
	liveUntil row.Seconds

	untried    int
	compressor lz4.Compressor
	merger     row.Merger
}

// Reset starts segments of a run, numbered from first. It takes back the bytes of those built before.
func (b *Builder) Reset(sizes Sizes, run ID, first uint32) {
	b.sizes, b.run, b.number, b.built = sizes, run, first, b.built[:0]
	b.entries, b.key, b.untried = b.entries[:0], b.key[:0], 0
	b.startSegment()
	b.Index(nil, 0)
}

// Index, before a run's first entry, gives its segments the postings of a table's indexes. table may be nil.
func (b *Builder) Index(table *schema.Table, now row.Seconds) {
	b.indexer.Reset(table, term.Indexes(table), now)
}

// Continue finishes the run in hand and starts another. Finish returns the segments of both.
func (b *Builder) Continue(run ID) {
	b.endSegment()
	b.run, b.number, b.key, b.untried = run, 0, b.key[:0], 0
	b.Index(nil, 0)
}

// Fits reports whether an entry would go into the segment in hand.
func (b *Builder) Fits(key []byte, v row.Version) bool {
	size := len(b.data) + len(b.entries) + filterBytes(len(b.probes)) + len(b.records) + len(b.lastKeys)
	size += b.indexer.bytesWith(len(key) + len(v.Body))
	return size+3*len(key)+len(v.Body)+2*entryOverheadBytes <= b.sizes.SegmentBytes
}

// Segments returns the number of segments finished since Reset.
func (b *Builder) Segments() int { return len(b.built) }

// Add appends an entry that deletes about this many rows of older runs.
func (b *Builder) Add(key []byte, v row.Version, deletes int64) {
	if !b.Fits(key, v) {
		b.endSegment()
	} else if len(b.entries)+len(v.Body) > b.sizes.BlockBytes || b.keyBytes > 4*b.sizes.BlockBytes || b.count == maxBlockEntries {
		b.endBlock()
	}
	shared, prefixBytes := sharedBytes(b.key, key), len(row.Prefix(key))
	if b.stats.Entries == 0 {
		b.first = bytes.Clone(key)
	}
	if shared < prefixBytes {
		b.stats.Partitions++
	}
	if shared < prefixBytes || b.stats.Entries == 0 {
		b.probes = append(b.probes, PartitionProbe(key))
	}
	if len(b.entries) == 0 {
		shared, b.count, b.keyBytes, b.timestamp, b.newest, b.liveUntil = 0, 0, 0, 0, row.Uncovered, 0
	}
	b.indexer.Add(key, v, placeOf(len(b.records)/recordBytes, b.count))
	b.count++
	b.entries = appendEntry(b.entries, key, shared, v, b.timestamp)
	b.key, b.timestamp, b.newest = append(b.key[:0], key...), v.Timestamp, max(b.newest, v.Timestamp)
	b.keyBytes += len(key)
	b.stats.Entries++
	if clustering := key[prefixBytes+1:]; len(clustering) > 0 {
		b.stats.Bounds.note(clustering)
	}
	b.stats.Deletes += deletes
	b.stats.Newest = max(b.stats.Newest, v.Timestamp)

	if kind := key[prefixBytes]; kind != row.KindIntervals && v.Plain() {
		b.liveUntil = row.Forever
	} else {
		b.noteMortal(key, kind, v)
	}
}

func (b *Builder) noteMortal(key []byte, kind byte, v row.Version) {
	if kind == row.KindIntervals {
		b.stats.Intervals++
		b.probes = append(b.probes, IntervalsProbe(key))
	} else if v.Settled() != 0 {
		b.newest = math.MaxInt64 // an interval that seems to cover it may not apply
	}
	summary := b.merger.Summarize(kind, v)
	b.liveUntil = max(b.liveUntil, summary.LiveUntil)
	stats := Stats{Horizon: summary.Horizon, LastExpiry: summary.LastExpiry}
	if summary.LiveUntil != row.Forever {
		stats.Mortal, stats.LastPurge = 1, summary.LastPurge
		b.purges = sample(b.purges, b.stats.Mortal, summary.LastPurge)
	}
	if summary.LastExpiry != 0 {
		stats.Expiring = 1
		b.expiries = sample(b.expiries, b.stats.Expiring, summary.LastExpiry)
	}
	if summary.LiveUntil == 0 {
		stats.Deletes = 1
	}
	b.stats.add(&stats)
}

// sample keeps the first few times, and after them one in a prime number, which no round pattern repeats with.
func sample(times []row.Seconds, seen int64, time row.Seconds) []row.Seconds {
	if seen < 16 || seen%31 == 0 {
		return append(times, time)
	}
	return times
}

func median(times []row.Seconds) row.Seconds {
	if slices.Sort(times); len(times) > 0 {
		return times[len(times)/2]
	}
	return 0
}

func sharedBytes(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+8 <= limit && binary.LittleEndian.Uint64(a[n:]) == binary.LittleEndian.Uint64(b[n:]) {
		n += 8
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func (b *Builder) endBlock() {
	if len(b.entries) == 0 {
		return
	}
	start := len(b.data)
	if !b.appendCompressed() {
		b.data = append(append(b.data, 0), b.entries...)
	}
	b.lastKeys = append(b.lastKeys, b.key...)
	b.records = appendRecord(b.records, len(b.data), Checksum(b.data[start:]), len(b.lastKeys), b.liveUntil, b.newest)
	b.entries = b.entries[:0]
}

func (b *Builder) appendCompressed() bool {
	if b.untried > 0 {
		b.untried--
		return false
	}
	worthwhile := len(b.entries) - len(b.entries)/8
	data := slices.Grow(binary.AppendUvarint(b.data, uint64(len(b.entries))), worthwhile)
	// LZ4 reports output that does not fit as an error or as no bytes.
	n, err := b.compressor.CompressBlock(b.entries, data[len(data):len(data)+worthwhile])
	if err != nil || n == 0 {
		if len(b.entries) > b.sizes.BlockBytes/2 {
			b.untried = blocksBetweenTries
		}
		return false
	}
	b.data = data[:len(data)+n]
	return true
}

func (b *Builder) endSegment() {
	if b.endBlock(); b.stats.Entries == 0 {
		return
	}
	layout := Layout{
		Blocks:      uint32(len(b.records) / recordBytes),
		BlockBytes:  uint32(len(b.data)),
		FilterBytes: uint32(filterBytes(len(b.probes))),
		Coverage:    term.CoverageOf(b.indexer.indexes),
	}
	data, heads := b.indexer.finish(b.data, b.heads[:0])
	directory := len(data)
	b.heads, layout.HeadBytes, layout.PostingsBytes = heads, uint32(len(heads)), uint32(directory-len(b.data)+len(heads))
	data = append(data, make([]byte, layout.FilterBytes)...)
	for _, probe := range b.probes {
		filter(data[directory:]).add(probe)
	}
	data = append(append(append(data, b.records...), b.lastKeys...), heads...)
	layout.DirectoryChecksum, b.stats.Bytes = Checksum(data[directory:]), int64(len(data))
	b.stats.HalfPurge, b.stats.HalfExpiry = median(b.purges), median(b.expiries)
	segment := &Segment{Run: b.run, Number: b.number, Layout: layout, Stats: b.stats, First: b.first, Last: bytes.Clone(b.key)}
	b.built = append(b.built, Built{segment, data})
	b.number++
	b.startSegment()
}

func (b *Builder) startSegment() {
	b.data = nil
	if spare := b.built[len(b.built):cap(b.built)]; len(spare) > 0 && cap(spare[0].Bytes) <= 2*b.sizes.SegmentBytes {
		b.data = spare[0].Bytes[:0]
	}
	b.records, b.lastKeys, b.probes, b.stats = b.records[:0], b.lastKeys[:0], b.probes[:0], Stats{}
	b.purges, b.expiries = b.purges[:0], b.expiries[:0]
}

// Finish returns the segments built since Reset.
func (b *Builder) Finish() []Built {
	b.endSegment()
	return b.built
}
