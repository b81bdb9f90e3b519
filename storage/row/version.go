package row

import (
	"bytes"
	"encoding/binary"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Version is what one write, or several merged, left under a key: a row's cells or a partition's Intervals.
type Version struct {
	// Timestamp is the highest in Body. It stands apart so that a block can store it as a small difference.
	Timestamp partition.Micros
	Body      []byte
}

// A row's body, format 1. Numbers are varints, and byte strings follow their length.
//
//	body:    | settled<<1 + mortal | cell ... |                  in place order, none hidden by another
//	cell:    | slot<<3 + flags | stamp? | element? | value? |    a dead cell has no value
//	stamp:   | Version.Timestamp - timestamp | flags: 1 | expires? | purge? | exact? | earlier? | outlives? |
//	element: | order | 0 if the path is the same, else its length + 1 | path? |
//
// A cell has a stamp only where it differs from the one before, and the first differs from a bare
// Version.Timestamp. Expires and purge count from the timestamp's second, so a table's rows repeat them.
const (
	cellStamped = 1 << iota
	cellElement
	cellDead
	cellFlagBits = iota
)

const (
	stampExpires = 1 << iota
	stampPurge
	stampExact
	stampEarlier
	stampOutlives
)

// Settled is 0 unless the version is the whole row as of that time. Older versions then do not count, nor
// do intervals whose grace had ended by then.
func (v Version) Settled() Seconds {
	header, _ := Uvarint(v.Body, 0)
	return Seconds(header >> 1)
}

// Plain reports whether the row is not settled and holds no delete or TTL, so that time cannot change it.
func (v Version) Plain() bool { return v.Body[0] == 0 }

// CellBytes returns the encoded cells, which are equal exactly when the cells are.
func (v Version) CellBytes() []byte {
	_, at := Uvarint(v.Body, 0)
	return v.Body[at:]
}

func encode(dst []byte, cells []Cell, settled Seconds) Version {
	newest, header := Uncovered, uint64(settled)<<1
	for i := range cells {
		newest = max(newest, cells[i].Timestamp)
		if cells[i].Purge != 0 {
			header |= 1
		}
	}
	dst = binary.AppendUvarint(dst, header)
	previous := &Stamp{Timestamp: newest}
	for i := range cells {
		c := &cells[i]
		tag := uint64(c.Slot) << cellFlagBits
		if !c.equal(previous) {
			tag |= cellStamped
			previous = &c.Stamp
		}
		if c.Element {
			tag |= cellElement
		}
		if c.Dead {
			tag |= cellDead
		}
		dst = binary.AppendUvarint(dst, tag)
		if tag&cellStamped != 0 {
			dst = c.appendTo(dst, newest)
		}
		if c.Element {
			dst = appendElement(dst, c.Order, c.Path)
		}
		if !c.Dead {
			dst = appendBytes(dst, c.Value)
		}
	}
	return Version{newest, dst}
}

func (s *Stamp) appendTo(dst []byte, newest partition.Micros) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(newest-s.Timestamp)), 0)
	flags, origin := len(dst)-1, SecondsOf(s.Timestamp)
	if s.Expires != 0 {
		dst[flags] |= stampExpires
		dst = binary.AppendVarint(dst, int64(s.Expires-origin))
	}
	if s.Purge != 0 {
		dst[flags] |= stampPurge
		dst = binary.AppendVarint(dst, int64(s.Purge-origin))
	}
	if len(s.Exact) > 0 {
		dst[flags] |= stampExact
		dst = appendBytes(dst, s.Exact)
	}
	if s.Origin.Earlier != 0 {
		dst[flags] |= stampEarlier
		dst = binary.AppendVarint(dst, int64(s.Origin.Earlier))
	}
	if s.Origin.OutlivesSeconds != 0 {
		dst[flags] |= stampOutlives
		dst = binary.AppendVarint(dst, s.Origin.OutlivesSeconds)
	}
	return dst
}

func (s *Stamp) decode(v Version, at int) (next int) {
	age, at := Uvarint(v.Body, at)
	*s = Stamp{Timestamp: v.Timestamp - partition.Micros(age)}
	flags, origin := v.Body[at], SecondsOf(s.Timestamp)
	at++
	var offset int64
	if flags&stampExpires != 0 {
		offset, at = Varint(v.Body, at)
		s.Expires = origin + Seconds(offset)
	}
	if flags&stampPurge != 0 {
		offset, at = Varint(v.Body, at)
		s.Purge = origin + Seconds(offset)
	}
	if flags&stampExact != 0 {
		s.Exact, at = bytesAt(v.Body, at)
	}
	if flags&stampEarlier != 0 {
		offset, at = Varint(v.Body, at)
		s.Origin.Earlier = partition.Micros(offset)
	}
	if flags&stampOutlives != 0 {
		s.Origin.OutlivesSeconds, at = Varint(v.Body, at)
	}
	return at
}

func appendElement(dst, order, path []byte) []byte {
	dst = appendBytes(dst, order)
	if bytes.Equal(order, path) {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(path))+1), path...)
}

func elementAt(body []byte, at int) (order, path []byte, next int) {
	order, at = bytesAt(body, at)
	length, at := Uvarint(body, at)
	if length == 0 {
		return order, order, at
	}
	next = at + int(length) - 1
	return order, body[at:next:next], next
}

func (v Version) appendCells(dst []Cell) []Cell {
	stamp := Stamp{Timestamp: v.Timestamp}
	for _, at := Uvarint(v.Body, 0); at < len(v.Body); {
		var tag uint64
		if tag, at = Uvarint(v.Body, at); tag&cellStamped != 0 {
			at = stamp.decode(v, at)
		}
		dst = append(dst, Cell{})
		c := &dst[len(dst)-1]
		c.Slot, c.Stamp = Slot(tag>>cellFlagBits), stamp
		if c.Element = tag&cellElement != 0; c.Element {
			c.Order, c.Path, at = elementAt(v.Body, at)
		}
		if c.Dead = tag&cellDead != 0; !c.Dead {
			c.Value, at = bytesAt(v.Body, at)
		}
	}
	return dst
}

// Overwrites returns a timestamp such that no older version wholly below it changes what a read sees of a
// regular row. That is Uncovered unless the version deletes the row or writes every column.
func (v Version) Overwrites(table *schema.Table) partition.Micros {
	stamp := Stamp{Timestamp: v.Timestamp}
	oldest, columns, hidesMarker := v.Timestamp, 0, false
	for _, at := Uvarint(v.Body, 0); at < len(v.Body); {
		var tag uint64
		if tag, at = Uvarint(v.Body, at); tag&cellStamped != 0 {
			at = stamp.decode(v, at)
		}
		oldest = min(oldest, stamp.Timestamp)
		switch slot := Slot(tag >> cellFlagBits); {
		case slot == SlotDelete:
			return stamp.Timestamp
		case slot == SlotMarker:
			hidesMarker = true
		case tag&cellElement != 0:
			_, _, at = elementAt(v.Body, at)
		case table.ColumnByID(schema.ColumnID(slot-firstColumnSlot)) != nil:
			columns++
			hidesMarker = hidesMarker || stamp.Purge == 0 // a value that lasts keeps the row alive anyway
		}
		if tag&cellDead == 0 {
			_, at = bytesAt(v.Body, at)
		}
	}
	if columns < len(table.Regular) || !hidesMarker {
		return Uncovered
	}
	return oldest
}

// Live fills dst's Cells and Exact with what is live at now, newer than cover, and in a column that the table
// still has. It returns the highest timestamp among that, and false if nothing is.
func (v Version) Live(dst *partition.Row, table *schema.Table, cover partition.Micros, now Seconds) (partition.Micros, bool) {
	body, cells := v.Body, dst.Cells[:0]
	stamp := Stamp{Timestamp: v.Timestamp}
	newest := Uncovered
	var exact []byte
	dst.Inserted = false
	for _, at := Uvarint(body, 0); at < len(body); {
		var tag uint64
		var path, value []byte
		if tag, at = Uvarint(body, at); tag&cellStamped != 0 {
			at = stamp.decode(v, at)
		}
		if tag&cellElement != 0 {
			_, path, at = elementAt(body, at)
		}
		if tag&cellDead != 0 {
			continue
		}
		value, at = bytesAt(body, at)
		if stamp.Timestamp <= cover || (stamp.Expires != 0 && stamp.Expires <= now) {
			continue
		}
		if slot := Slot(tag >> cellFlagBits); slot >= firstColumnSlot {
			column := schema.ColumnID(slot - firstColumnSlot)
			if table.ColumnByID(column) == nil {
				continue
			}
			if len(cells) == cap(cells) {
				cells = append(cells, partition.Cell{})[:len(cells)]
			}
			cells = cells[:len(cells)+1]
			c := &cells[len(cells)-1]
			c.Column, c.Path, c.Value = column, path, value
			c.Timestamp, c.ExpiresSeconds = stamp.Timestamp-stamp.Origin.Earlier, stamp.Origin.Expires(int64(stamp.Expires))
		} else {
			dst.Inserted, dst.InsertedExpiresSeconds = true, int64(stamp.Expires)
		}
		if stamp.Timestamp > newest {
			newest, exact = stamp.Timestamp, stamp.Exact
		}
	}
	dst.Cells, dst.Exact = cells, exact
	return newest, newest != Uncovered
}
