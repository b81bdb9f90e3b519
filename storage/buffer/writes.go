package buffer

import "flotilla/storage/row"

// Write names one write to a table.
type Write ref

// AppendWrites appends the table's writes with a sequence in (after, through], newest first.
func (t *Table) AppendWrites(dst []Write, after, through Sequence) []Write {
	for at := t.latest.load(); at != 0; {
		w := t.buffer.arena.write(at)
		if w.sequence <= after {
			break
		}
		if w.sequence <= through {
			dst = append(dst, Write(at))
		}
		at = w.before
	}
	return dst
}

// Key returns the key that a write went to.
func (t *Table) Key(w Write) []byte {
	a := &t.buffer.arena
	return a.node(a.write(ref(w)).node).key()
}

// Version returns what was written, perhaps merged with earlier writes to the key.
func (t *Table) Version(w Write) row.Version { return t.buffer.arena.write(ref(w)).version() }

// Sequence returns a write's sequence.
func (t *Table) Sequence(w Write) Sequence { return t.buffer.arena.write(ref(w)).sequence }
