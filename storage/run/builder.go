package run

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pierrec/lz4/v4"

	"flotilla/api/bytepool"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

// Sizes are the sizes at which a Builder cuts. A larger entry gets a block to itself.
type Sizes struct{ BlockBytes, SegmentBytes int }

// isLarge reports whether an entry gets a segment to itself, which merges then pass on without writing it again.
// Below this size a segment's descriptor and the rest of its last page would be too much beside it.
func (s Sizes) isLarge(entryBytes int) bool { return entryBytes > s.SegmentBytes/6 }

const (
	// What an entry may add beyond its key and body: its numbers, its probes, and a new block's record.
	entryOverheadBytes = 64
	// After a block that LZ4 could not shrink by an eighth, this many are not tried.
	blocksBetweenTries = 15
)

// Built is a new segment with its bytes, which are stored already if it has inherited them.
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
	// builtBytes sums their sizes.
	builtBytes int

	// The segment in hand.
	data, records, lastKeys []byte
	first                   []byte
	probes                  []Probe
	stats                   Stats
	indexer                 Indexer
	heads                   []byte
	purges, expiries        []row.Seconds // of a sample of its entries

	// The block in hand, which ends data. There is none while count is 0.
	start     int
	count     int
	keyBytes  int
	key       []byte
	timestamp partition.Micros
	newest    partition.Micros
	liveUntil row.Seconds

	untried    int
	compressed []byte
	compressor lz4.Compressor
	merger     row.Merger
}

// Reset starts segments of a run, numbered from first. It takes back the bytes of those built before.
func (b *Builder) Reset(sizes Sizes, run ID, first uint32) {
	for _, built := range b.built {
		bytepool.Put(&built.Bytes)
	}
	clear(b.built)
	b.sizes, b.run, b.number, b.built = sizes, run, first, b.built[:0]
	b.builtBytes, b.count, b.key, b.untried = 0, 0, b.key[:0], 0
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
	return !b.sizes.isLarge(len(v.Body)) && b.bytesWith(key, v) <= b.sizes.SegmentBytes
}

func (b *Builder) bytesWith(key []byte, v row.Version) int {
	size := len(b.data) + filterBytes(len(b.probes)) + len(b.records) + len(b.lastKeys)
	size += b.indexer.bytesWith(len(key) + len(v.Body))
	return size + 3*len(key) + len(v.Body) + 2*entryOverheadBytes
}

// BuiltBytes returns the size of the segments finished since Reset.
func (b *Builder) BuiltBytes() int { return b.builtBytes }

// Add appends an entry that deletes about this many rows of older runs.
func (b *Builder) Add(key []byte, v row.Version, deletes int64) {
	if !b.Fits(key, v) {
		b.endSegment()
		// Only a segment that follows none, or a large entry, grows bit by bit, as it may stay small.
		size := b.sizes.SegmentBytes
		if b.sizes.isLarge(len(v.Body)) {
			size = b.bytesWith(key, v)
		}
		b.data = *bytepool.Get(size)
	} else if len(b.data)-b.start+len(v.Body) > b.sizes.BlockBytes || b.keyBytes > 4*b.sizes.BlockBytes || b.count == maxBlockEntries {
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
	if b.count == 0 {
		b.start, b.data = len(b.data), append(b.data, uncompressed)
		shared, b.keyBytes, b.timestamp, b.newest, b.liveUntil = 0, 0, 0, row.Uncovered, 0
	}
	b.indexer.Add(key, v, placeOf(len(b.records)/recordBytes, b.count))
	b.count++
	b.data = appendEntry(b.data, key, shared, v, b.timestamp)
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
	if b.sizes.isLarge(len(v.Body)) {
		b.endSegment()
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
	if b.count == 0 {
		return
	}
	b.compress()
	b.lastKeys = append(b.lastKeys, b.key...)
	b.records = appendRecord(b.records, len(b.data), Checksum(b.data[b.start:]), len(b.lastKeys), b.liveUntil, b.newest)
	b.count = 0
}

// compress replaces the block in hand with its compressed form, if that is worthwhile.
func (b *Builder) compress() {
	if b.untried > 0 {
		b.untried--
		return
	}
	entries := b.data[b.start+1:]
	worthwhile := len(entries) - len(entries)/8
	b.compressed = slices.Grow(b.compressed[:0], worthwhile)
	// LZ4 reports output that does not fit as an error or as no bytes.
	if n, err := b.compressor.CompressBlock(entries, b.compressed[:worthwhile]); err == nil && n > 0 {
		b.data = append(binary.AppendUvarint(b.data[:b.start], uint64(len(entries))), b.compressed[:n]...)
	} else if len(entries) > b.sizes.BlockBytes/2 {
		b.untried = blocksBetweenTries
	}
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
	b.built, b.builtBytes = append(b.built, Built{segment, data}), b.builtBytes+len(data)
	b.number++
	b.startSegment()
}

func (b *Builder) startSegment() {
	b.data, b.start = nil, 0
	b.records, b.lastKeys, b.probes, b.stats = b.records[:0], b.lastKeys[:0], b.probes[:0], Stats{}
	b.purges, b.expiries = b.purges[:0], b.expiries[:0]
}

// Finish returns the segments built since Reset.
func (b *Builder) Finish() []Built {
	b.endSegment()
	return b.built
}
