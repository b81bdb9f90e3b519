package storage

import (
	"bytes"
	"fmt"
	"runtime/debug"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

// Pin is a range's rows between two batches. It outlasts flushes, merges and the replacement of the file, at the
// price of the buffers that it has and of space that the file cannot reuse.
type Pin struct {
	owner  *Range
	view   *view
	tables map[schema.TableID]sources
	now    row.Seconds
}

// Pin fixes what a Read at that time would see. Release the result.
func (r *Range) Pin(now partition.Micros) (*Pin, error) {
	v, err := r.hold()
	if err != nil {
		return nil, err
	}
	through, tables := v.active.Published(), map[schema.TableID]sources{}
	for _, id := range v.tableIDs() {
		tables[id] = v.table(id, through, nil) // now, as a later DropTable shows in the view at once
	}
	return &Pin{r, v, tables, row.SecondsOf(max(now, partition.Micros(v.file.clock.Load())))}, nil
}

// Release must be called once.
func (p *Pin) Release() { p.view.edition.Release() }

// Export packs a table's live cells in key order and, if markers is set, the deletes that are still in grace.
// A counter's deletes act in log order, so they are never among them.
func (p *Pin) Export(table *schema.Table, span token.Span, markers bool, packer *bulk.Packer) (err error) {
	if span.Empty() {
		return nil
	}
	p.view.edition.Hold()
	defer p.owner.release(p.view, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	e := &exporter{packer: packer, markers: markers && !table.IsCounter()}
	e.table = table
	e.open(p.tables[table.ID], p.now)
	e.it.open(&e.sources, nil, false)
	e.it.advance(row.AppendToken(nil, span.Start+1))
	for key := e.it.key(); key != nil && row.Token(key) <= span.End && packer.Err() == nil; key = e.it.key() {
		if prefix := row.Prefix(key); !bytes.Equal(prefix, e.prefix) {
			e.beginPartition(prefix)
		}
		if suffix := key[len(e.prefix):]; suffix[0] != row.KindIntervals {
			e.packRow(suffix, e.it.current())
		}
		e.it.next()
	}
	return packer.Flush()
}

type exporter struct {
	liveRows
	packer  *bulk.Packer
	markers bool
	merger  row.Merger
	path    []byte
}

func (e *exporter) beginPartition(prefix []byte) {
	e.prefix = append(e.prefix[:0], prefix...)
	e.enter()
	e.packer.Partition(row.Token(prefix), row.PartitionKey(prefix))
	if !e.markers || len(e.cover) == 0 {
		return
	}
	merged, _ := e.cover.Merge(e.now)
	intervals, whole := row.Intervals(merged.Body), row.Uncovered
	for i := range intervals.Len() {
		switch interval := intervals.Interval(i, e.now); {
		case interval.Timestamp <= whole:
		case interval.Start[0] == row.KindStatic:
			whole = interval.Timestamp
			e.packer.DeletePartition(whole)
		default:
			e.packer.DeleteRange(partition.Slice{Start: interval.Start[1:], End: interval.End[1:]}, interval.Timestamp)
		}
	}
}

func (e *exporter) packRow(suffix []byte, versions []row.Version) {
	if len(versions) == 0 {
		return
	}
	e.merger.Load(versions)
	e.merger.Cover(e.cover, suffix)
	e.merger.Purge(e.now)
	begun, live, cells := false, false, e.merger.Cells()
	for i := range cells {
		c := &cells[i]
		gone := c.Dead || c.Expires != 0 && c.Expires <= e.now
		if gone && !e.markers || c.Slot > row.SlotMarker && e.table.ColumnByID(c.Slot.Column()) == nil {
			continue
		}
		if !begun && suffix[0] == row.KindStatic {
			e.packer.Static()
		} else if !begun {
			e.packer.Row(suffix[1:])
		}
		begun, live = true, live || !gone
		e.packCell(c, gone)
	}
	if live && suffix[0] == row.KindRegular {
		e.packer.Count()
	}
}

// packCell turns a value that has expired into the delete that it amounts to.
func (e *exporter) packCell(c *row.Cell, gone bool) {
	stamp := bulk.Stamp{Timestamp: c.Timestamp, ExpiresSeconds: int64(c.Expires), Exact: c.Exact}
	if e.table.IsCounter() {
		stamp.Timestamp = 0 // it would be ignored
	}
	switch column := c.Slot.Column(); {
	case c.Slot == row.SlotDelete:
		e.packer.DeleteRow(c.Timestamp)
	case c.Slot == row.SlotMarker:
		e.packer.Mark(stamp)
	case gone && c.Element:
		e.packer.Put(bulk.Stamp{Timestamp: c.Timestamp}, partition.Edit{Op: partition.DeleteElement, Column: column, Path: e.pathOf(c)})
	case gone:
		e.packer.Put(bulk.Stamp{Timestamp: c.Timestamp}, partition.Edit{Op: partition.Delete, Column: column})
	case c.Element:
		e.packer.Put(stamp, partition.Edit{Op: partition.SetElement, Column: column, Path: c.Path, Value: c.Value})
	default:
		e.packer.Put(stamp, partition.Edit{Op: partition.Set, Column: column, Value: c.Value})
	}
}

// pathOf reverses applier.order, as an element that is gone keeps only that.
func (e *exporter) pathOf(c *row.Cell) []byte {
	pathType := e.table.ColumnByID(c.Slot.Column()).Type.PathType()
	if pathType.Kind == types.KindBlob || pathType.IsString() {
		return c.Order
	}
	var err error
	if e.path, _, err = pathType.DecodeKey(e.path[:0], c.Order, false); err != nil {
		panic(fmt.Sprintf("%x is not the key of a %s: %v", c.Order, pathType, err))
	}
	return e.path
}
