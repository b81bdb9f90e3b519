package bulk

import (
	"bytes"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/partition"
)

// Stamp is what the cells of one write share.
type Stamp struct {
	Timestamp      partition.Micros
	ExpiresSeconds int64
	Exact          []byte // as in a partition.Change
}

// A row's cells mostly come from a few writes. Looking further back would make a large collection quadratic.
const recentChanges = 4

// Packer turns one table's cells into blocks. It copies what it is given. A partition or a row that is larger than
// a block goes on in the next. After emit fails, nothing more is emitted and Err has the cause.
type Packer struct {
	emit func(block []byte, rows int) error
	err  error

	// The place: a partition, and within it a row, whose changes begin at rowStart.
	mutation   partition.Mutation
	rowKind    partition.ChangeKind
	clustering []byte
	rowStart   int

	// copied holds the bytes of the mutation's changes, and pending is roughly their encoded size.
	copied  []byte
	pending int

	plain, block []byte
	rows         int
}

// NewPacker returns a packer that lends each block to emit, with the number of rows that were counted in it.
func NewPacker(emit func(block []byte, rows int) error) *Packer { return &Packer{emit: emit} }

// Err returns the failure of emit, if there was one.
func (p *Packer) Err() error { return p.err }

// Partition moves on to a partition.
func (p *Packer) Partition(t token.Token, key []byte) {
	p.endMutation()
	p.mutation.Token, p.mutation.Key = t, append(p.mutation.Key[:0], key...)
}

// Static moves on to the partition's static row.
func (p *Packer) Static() { p.beginRow(partition.UpdateStatic, nil) }

// Row moves on to a regular row.
func (p *Packer) Row(clustering []byte) { p.beginRow(partition.Update, clustering) }

// Count adds the row to those that emit is told of.
func (p *Packer) Count() { p.rows++ }

func (p *Packer) beginRow(kind partition.ChangeKind, clustering []byte) {
	p.makeRoom()
	p.rowKind, p.clustering, p.rowStart = kind, append(p.clustering[:0], clustering...), len(p.mutation.Changes)
}

// Mark gives the row the marker of an INSERT.
func (p *Packer) Mark(stamp Stamp) { p.change(stamp).Kind = partition.Insert }

// Put adds a cell to the row: a Set, a SetElement, or the marker of a Delete or a DeleteElement.
func (p *Packer) Put(stamp Stamp, edit partition.Edit) {
	p.makeRoom()
	// Writing a whole collection deletes it a microsecond earlier, which needs no change of its own.
	if row := p.mutation.Changes[p.rowStart:]; edit.Op == partition.Delete && len(row) > 0 {
		if last := &row[len(row)-1]; last.Kind != partition.DeleteRow && last.Timestamp-1 == stamp.Timestamp {
			edit.Op, stamp = partition.Clear, Stamp{last.Timestamp, last.ExpiresSeconds, last.Exact}
		}
	}
	c := p.change(stamp)
	edit.Path, edit.Value = p.copy(edit.Path), p.copy(edit.Value)
	c.Edits = append(c.Edits, edit)
}

// DeleteRow adds the marker of the row's delete.
func (p *Packer) DeleteRow(at partition.Micros) { p.add(partition.DeleteRow, p.clustering, at) }

// DeletePartition adds the marker of the partition's delete. It must come before the partition's rows.
func (p *Packer) DeletePartition(at partition.Micros) { p.add(partition.DeletePartition, nil, at) }

// DeleteRange adds the marker of a range delete. It must come before the partition's rows.
func (p *Packer) DeleteRange(slice partition.Slice, at partition.Micros) {
	p.makeRoom()
	p.add(partition.DeleteRange, slice.Start, at).End = p.copy(slice.End)
}

// change returns one of the row's changes that has the stamp.
func (p *Packer) change(stamp Stamp) *partition.Change {
	changes := p.mutation.Changes
	recent := changes[max(p.rowStart, len(changes)-recentChanges):]
	for i := len(recent) - 1; i >= 0; i-- {
		c := &recent[i]
		if c.Timestamp == stamp.Timestamp && c.ExpiresSeconds == stamp.ExpiresSeconds && c.Kind != partition.DeleteRow &&
			bytes.Equal(c.Exact, stamp.Exact) {
			return c
		}
	}
	c := p.add(p.rowKind, p.clustering, stamp.Timestamp)
	if c.ExpiresSeconds = stamp.ExpiresSeconds; len(stamp.Exact) > 0 {
		c.Exact = p.copy(stamp.Exact)
	}
	return c
}

func (p *Packer) add(kind partition.ChangeKind, clustering []byte, at partition.Micros) *partition.Change {
	const changeBytes = 12
	p.mutation.Changes, p.pending = extend(p.mutation.Changes), p.pending+changeBytes
	c := &p.mutation.Changes[len(p.mutation.Changes)-1]
	*c = partition.Change{Kind: kind, Clustering: p.copy(clustering), Timestamp: at, Edits: c.Edits[:0]}
	return c
}

// copy keeps null and empty apart.
func (p *Packer) copy(data []byte) []byte {
	p.pending += len(data) + 2
	if len(data) == 0 {
		return slices.Clone(data)
	}
	p.copied = append(p.copied, data...)
	return p.copied[len(p.copied)-len(data):]
}

func (p *Packer) makeRoom() {
	if len(p.plain)+p.pending >= targetBytes {
		_ = p.Flush() // Err has it
	}
}

func (p *Packer) endMutation() {
	if len(p.mutation.Changes) > 0 {
		p.plain = partition.AppendMutation(p.plain, &p.mutation)
	}
	p.mutation.Changes, p.copied, p.pending, p.rowStart = p.mutation.Changes[:0], p.copied[:0], 0, 0
}

// Flush emits what is left, and keeps the place.
func (p *Packer) Flush() error {
	if p.endMutation(); len(p.plain) > 0 && p.err == nil {
		p.block = appendBlock(p.block[:0], p.plain)
		p.err = p.emit(p.block, p.rows)
	}
	p.plain, p.rows = p.plain[:0], 0
	return p.err
}
