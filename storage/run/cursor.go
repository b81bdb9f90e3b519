package run

import (
	"bytes"

	"flotilla/cql/partition"
	"flotilla/storage/row"
)

// Cursor walks a run. Each move returns the new key, or nil at the end, and ends the life of the key and the
// version before it.
type Cursor struct {
	run    *Run
	source Source
	cache  *Cache

	segment    int
	directory  *directory
	blockIndex int
	block      *block // nil until the cursor has moved
	entry      int

	// While the cursor is waiting it stands at edge, a key with no version, and has opened no block.
	edge    []byte
	waiting bool

	walked    int // blocks entered by Next and Prev
	announced *directory

	decoded      block
	decompressed []byte
}

// Open points the cursor at a run. cache may be nil.
func (c *Cursor) Open(r *Run, source Source, cache *Cache) {
	c.run, c.source, c.cache, c.block = r, source, cache, nil
	c.walked, c.announced, c.waiting = 0, nil, false
}

// Wait, after Open, says that only one partition's regular rows are wanted, in one direction. The cursor then
// waits outside the run's Bounds until it is moved on from there.
func (c *Cursor) Wait(prefix []byte, reverse bool) {
	c.edge, c.waiting = c.run.Stats.Bounds.appendEdge(append(append(c.edge[:0], prefix...), row.KindRegular), reverse)
}

// Seek moves to the first key at or after key.
func (c *Cursor) Seek(key []byte) []byte {
	if c.waiting = c.waiting && bytes.Compare(key, c.edge) <= 0; c.waiting {
		return c.edge
	}
	if bytes.Compare(key, c.run.Floor) < 0 {
		key = c.run.Floor
	}
	if !c.find(key) {
		return nil
	}
	return c.block.key(c.entry)
}

// SeekBefore moves to the last key before key.
func (c *Cursor) SeekBefore(key []byte) []byte {
	if c.waiting = c.waiting && bytes.Compare(key, c.edge) > 0; c.waiting {
		return c.edge
	}
	if !c.find(key) {
		c.enterSegment(len(c.run.Segments) - 1)
		c.blockIndex = c.directory.blocks() - 1
		c.loadBlock()
		c.entry = len(c.block.entries)
	}
	return c.Prev()
}

func (c *Cursor) find(key []byte) bool {
	if b := c.block; b == nil || bytes.Compare(key, b.key(0)) < 0 || bytes.Compare(key, b.key(len(b.entries)-1)) > 0 {
		segment := c.run.Search(key)
		if segment == len(c.run.Segments) {
			return false
		}
		c.enterSegment(segment)
		c.blockIndex = c.directory.search(key)
		c.loadBlock()
	}
	c.entry = c.block.search(key)
	return true
}

// Next moves one key on.
func (c *Cursor) Next() []byte {
	if c.waiting {
		c.waiting = false
		return c.Seek(c.edge)
	}
	if c.entry++; c.entry < len(c.block.entries) {
		return c.block.key(c.entry)
	}
	if !c.stepBlock(false) {
		return nil
	}
	return c.enterBlock(false)
}

// Prev moves one key back.
func (c *Cursor) Prev() []byte {
	if c.waiting {
		return c.SeekBefore(c.edge)
	}
	if c.entry--; c.entry >= 0 {
		return c.aboveFloor()
	}
	if !c.stepBlock(true) {
		return nil
	}
	return c.enterBlock(true)
}

// AppendVersions appends the version of the current key.
func (c *Cursor) AppendVersions(dst []row.Version) []row.Version {
	if c.waiting {
		return dst
	}
	e := &c.block.entries[c.entry]
	return append(dst, row.Version{Timestamp: e.timestamp, Body: c.block.data[e.bodyStart:e.bodyEnd:e.bodyEnd]})
}

// Skip describes blocks that a read has no need to open.
type Skip struct {
	// A block qualifies if nothing in it is live at DeadAt, or if nothing in it is newer than Covered.
	DeadAt  row.Seconds
	Covered partition.Micros
	// All of it must come before Limit in the direction of travel. A nil Limit is none.
	Limit   []byte
	Reverse bool
}

// Skip leaves the current block and those after it for as long as they qualify.
func (c *Cursor) Skip(s *Skip) []byte {
	if c.waiting {
		return c.edge
	}
	if !c.qualifies(s) {
		return c.block.key(c.entry)
	}
	for c.stepBlock(s.Reverse) {
		if !c.qualifies(s) {
			return c.enterBlock(s.Reverse)
		}
	}
	return nil
}

func (c *Cursor) qualifies(s *Skip) bool {
	d, i := c.directory, c.blockIndex
	switch {
	case d.liveUntil(i) > s.DeadAt && d.newest(i) > s.Covered:
		return false
	case s.Limit == nil:
		return true
	case !s.Reverse:
		return bytes.Compare(d.lastKey(i), s.Limit) < 0
	case i > 0:
		return bytes.Compare(d.lastKey(i-1), s.Limit) >= 0
	}
	return bytes.Compare(c.run.Segments[c.segment].First, s.Limit) > 0
}

// stepBlock moves to the neighbouring block without reading it.
func (c *Cursor) stepBlock(reverse bool) bool {
	c.block = nil
	switch {
	case !reverse && c.blockIndex+1 < c.directory.blocks():
		c.blockIndex++
	case !reverse && c.segment+1 < len(c.run.Segments):
		c.enterSegment(c.segment + 1)
		c.blockIndex = 0
	case reverse && c.blockIndex > 0:
		c.blockIndex--
	case reverse && c.segment > 0:
		c.enterSegment(c.segment - 1)
		c.blockIndex = c.directory.blocks() - 1
	default:
		return false
	}
	return true
}

func (c *Cursor) enterSegment(i int) {
	c.segment, c.directory = i, c.run.Segments[i].load(c.source)
}

const (
	// A cursor that has walked this many blocks is taken for a scan.
	blocksBeforeReadAhead = 8
	// Announcing a block of this size costs little beside reading it, and spares a cold read a wait for each page.
	largeBlockBytes = 32 << 10
)

func (c *Cursor) enterBlock(reverse bool) []byte {
	if c.walked++; c.walked >= blocksBeforeReadAhead && c.announced != c.directory {
		c.announced = c.directory
		c.source.ReadAhead(c.directory.data)
	}
	c.loadBlock()
	if c.entry = 0; reverse {
		c.entry = len(c.block.entries) - 1
	}
	return c.aboveFloor()
}

func (c *Cursor) aboveFloor() []byte {
	key := c.block.key(c.entry)
	if c.run.Floor != nil && bytes.Compare(key, c.run.Floor) < 0 {
		return nil
	}
	return key
}

func (c *Cursor) loadBlock() {
	name := blockName(c.directory, c.blockIndex)
	if c.cache != nil {
		if c.block = c.cache.get(name); c.block != nil {
			return
		}
	}
	if start, end := c.directory.extent(c.blockIndex, 0); end-start >= largeBlockBytes && c.announced != c.directory {
		c.source.ReadAhead(c.directory.data[start:end])
	}
	stored := c.run.Segments[c.segment].checkedBlock(c.directory, c.blockIndex)
	c.block = &c.decoded
	c.block.decode(stored, &c.decompressed)
	if c.cache != nil && isCompressed(stored) {
		c.cache.offer(name, c.block)
	}
}
