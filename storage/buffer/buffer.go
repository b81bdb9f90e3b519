// Package buffer holds a range's unflushed writes in memory.
//
// One goroutine writes while any number read without locks. Nothing is ever overwritten: each write gets a
// Sequence, and a reader ignores those above the one at which it began.
//
// Partitions are found by hash, and sorted only when a scan or a flush asks. Each has its rows in a skip
// list. One ordered tree of all keys would cost every write a dozen cache misses.
package buffer

import (
	"maps"
	"sync/atomic"

	"flotilla/cql/schema"
	"flotilla/storage/row"
)

// Sequence numbers a buffer's writes from 1.
type Sequence uint32

// Buffer is the writes between two flushes. Its zero value is empty.
type Buffer struct {
	arena      arena
	tables     atomic.Pointer[map[schema.TableID]*Table]
	indexBytes int
	written    Sequence
	published  atomic.Uint32
}

// Tables returns the tables that have writes. The map never changes.
func (b *Buffer) Tables() map[schema.TableID]*Table {
	if tables := b.tables.Load(); tables != nil {
		return *tables
	}
	return nil
}

// Writable returns a table's part of the buffer, which it adds if need be. wide says whether its partitions
// may have several rows.
func (b *Buffer) Writable(id schema.TableID, wide bool) *Table {
	t := b.Tables()[id]
	if t == nil {
		t = &Table{buffer: b, height: 1}
		if wide {
			t.height = maxHeight
		}
		t.growIndex()
		tables := map[schema.TableID]*Table{id: t}
		maps.Copy(tables, b.Tables())
		b.tables.Store(&tables)
	}
	return t
}

// Bytes returns the memory held. It is for the writer.
func (b *Buffer) Bytes() int { return b.arena.bytes + b.indexBytes }

// Written returns the last write's sequence. It is for the writer.
func (b *Buffer) Written() Sequence { return b.written }

// Publish shows all writes so far to new readers.
func (b *Buffer) Publish() { b.published.Store(uint32(b.written)) }

// Published returns the sequence at which a new reader begins.
func (b *Buffer) Published() Sequence { return Sequence(b.published.Load()) }

// Table is one table's part of a Buffer.
type Table struct {
	// Horizon bounds the deletes and TTLs written. It belongs to the writer, who keeps it.
	Horizon row.Horizon

	buffer       *Buffer
	height       int
	partitions   partitions
	latest       link
	hasIntervals atomic.Bool
	dataBytes    atomic.Int64
}

// HasIntervals reports whether any partition has a range or partition delete.
func (t *Table) HasIntervals() bool { return t.hasIntervals.Load() }

// Estimate returns about how many bytes and partitions were written.
func (t *Table) Estimate() (bytes, partitions int64) {
	return t.dataBytes.Load(), int64(t.partitions.count.Load())
}
