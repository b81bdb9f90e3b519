package buffer

import (
	"bytes"
	"sort"

	"flotilla/storage/row"
)

// Cursor walks a table's keys as of a sequence. Each move returns the new key, or nil at the end.
type Cursor struct {
	// Landed counts the keys reached since the cursor was opened.
	Landed int64

	table   *Table
	through Sequence
	head    ref
	// ahead is the partitions after head. It is empty in a cursor over one partition.
	ahead []placed
	node  *node
	write *write
	// warmed only keeps the compiler from dropping the loads of warm.
	warmed byte
}

// OpenPartition makes the cursor walk one partition, and reports whether the table has it.
func (c *Cursor) OpenPartition(t *Table, through Sequence, prefix []byte) bool {
	*c = Cursor{table: t, through: through, head: t.findPartition(prefix, hashOf(prefix))}
	return c.head != 0
}

// OpenAll makes the cursor walk every partition. It can then only move forward.
func (c *Cursor) OpenAll(t *Table, through Sequence) bool {
	*c = Cursor{table: t, through: through, ahead: t.inOrder()}
	return c.nextPartition()
}

func (c *Cursor) nextPartition() bool {
	if len(c.ahead) == 0 {
		return false
	}
	if len(c.ahead)%warmedPartitions == 0 {
		c.warm()
	}
	c.head, c.ahead = c.ahead[0].head, c.ahead[1:]
	return true
}

const warmedPartitions = 16

// warm loads the next partitions into the processor's cache. They lie all over the arena, and loads that do
// not wait for each other overlap.
func (c *Cursor) warm() {
	a := &c.table.buffer.arena
	var writes [warmedPartitions]ref
	for i, p := range c.ahead[:warmedPartitions] {
		writes[i] = a.node(p.head).latest.load()
	}
	for _, at := range writes {
		body := a.write(at).body()
		for i := 0; i < min(len(body), 256); i += 64 {
			c.warmed += body[i]
		}
	}
}

// Seek moves to the first key at or after key.
func (c *Cursor) Seek(key []byte) []byte {
	startsBefore := func(i int) bool { return bytes.Compare(c.table.firstKey(c.ahead[i].head), key) < 0 }
	if len(c.ahead) > 0 && startsBefore(0) {
		c.ahead = c.ahead[sort.Search(len(c.ahead), func(i int) bool { return !startsBefore(i) })-1:]
		c.nextPartition()
	}
	var path [maxHeight]ref
	return c.forward(c.table.search(c.head, key, &path))
}

// SeekBefore moves to the last key before key.
func (c *Cursor) SeekBefore(key []byte) []byte {
	var path [maxHeight]ref
	if c.table.search(c.head, key, &path); path[0] == c.head {
		return nil
	}
	return c.backward(path[0])
}

// Next moves one key on.
func (c *Cursor) Next() []byte { return c.forward(c.node.next[0].load()) }

// Prev moves one key back.
func (c *Cursor) Prev() []byte { return c.backward(c.node.previous.load()) }

func (c *Cursor) forward(at ref) []byte {
	for {
		for ; at != 0; at = c.node.next[0].load() {
			if c.land(at) {
				return c.node.key()
			}
		}
		if !c.nextPartition() {
			return nil
		}
		at = c.table.buffer.arena.node(c.head).next[0].load()
	}
}

func (c *Cursor) backward(at ref) []byte {
	for ; at != 0; at = c.node.previous.load() {
		if c.land(at) {
			return c.node.key()
		}
	}
	return nil
}

// land moves to a node, and reports whether it has a write that the cursor may see.
func (c *Cursor) land(at ref) bool {
	a := &c.table.buffer.arena
	c.node = a.node(at)
	c.Landed++
	for at = c.node.latest.load(); at != 0; at = c.write.replaced {
		if c.write = a.write(at); c.write.sequence <= c.through {
			return true
		}
	}
	return false
}

// AppendVersions appends the versions of the current key, newest first.
func (c *Cursor) AppendVersions(dst []row.Version) []row.Version {
	for w := c.write; ; w = c.table.buffer.arena.write(w.under) {
		if dst = append(dst, w.version()); w.under == 0 {
			return dst
		}
	}
}
