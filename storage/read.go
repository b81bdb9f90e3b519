package storage

import (
	"runtime/debug"
	"sync"

	"flotilla/api/token"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// reader hands the rows of one Read to a Collector.
type reader struct {
	liveRows
	collector eval.Collector
	vectors   vectorSearch

	candidates candidates
	last       []byte // the key at which candidates end, or nil
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// Read answers from the batches that have ended, and never waits for one. The page's rows are appended to
// buf[:0]. A time before the range's last command counts as that command's, so nothing expired comes back.
func (r *Range) Read(table *schema.Table, read *partition.Read, now partition.Micros, buf []byte) (page partition.Page, err error) {
	var moment run.Moment
	mayUseIndex := len(read.Filters) > 0 && len(table.Indexes) > 0
	if mayUseIndex {
		moment = run.Begin()
	}
	v, err := r.hold()
	if err != nil {
		return page, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))

	rd := readers.Get().(*reader)
	rd.table = table
	wide := len(table.Clustering) > 0
	if read.Key != nil {
		if rd.prefix = row.AppendPrefix(rd.prefix[:0], read.Token, read.Key); wide {
			rd.gaps.recall(&v.active.gaps, table, rd.prefix)
		}
	}
	through := v.active.Published()
	now = max(now, partition.Micros(v.file.clock.Load()))
	rd.open(v.table(table.ID, through, r.store.cache), row.SecondsOf(now))
	rd.collector.Reset(table, read, now, buf)
	if mayUseIndex {
		moment.Now = rd.now
		rd.candidates.allow(v, moment, r.describe(table.ID) == table)
	}

	switch {
	case read.Nearest != nil:
		err = rd.searchNearest(r, v, read)
	case mayUseIndex && rd.usesIndex(read, r.store.tuning.unindexedRows):
		rd.sendCandidates()
	case read.Key == nil:
		rd.scan(read)
	case wide:
		rd.enter()
		rd.gaps.rowsWorthNoting = r.store.tuning.gapRows
		rd.gaps.refresh(rd.sources.buffers[0], rd.prefix, through, rd.now)
		rd.it.open(&rd.sources, rd.prefix, read.Reverse)
		rd.sendPartition()
		rd.gaps.save(&v.active.gaps)
	default:
		rd.enter()
		rd.sendOnlyRow()
	}
	if mayUseIndex {
		rd.closeIndex()
	}
	r.chargeRead(v.active, rd.it.buffers[0].Landed, extraPerWalkedRow)
	if err == nil {
		page, err = rd.collector.Page()
	}
	rd.close()
	readers.Put(rd)
	return page, err
}

// sendOnlyRow is for a table with no clustering columns.
func (rd *reader) sendOnlyRow() {
	only, _ := rd.Row(nil)
	if only == nil {
		return
	}
	step := rd.collector.BeginPartition(row.PartitionKey(rd.prefix), nil)
	if step == eval.Continue {
		step = rd.collector.Row(only)
	}
	if step != eval.Stop {
		rd.collector.EndPartition()
	}
}

// sendPartition sends the entered partition from the open iterator, and reports whether the read goes on.
func (rd *reader) sendPartition() bool { return rd.sendRows(false, rd.it.reverse) }

// sendRows is sendPartition, or if listed is set sends only the rows that the open index lists.
func (rd *reader) sendRows(listed, reverse bool) bool {
	var static *partition.Row
	if rd.table.HasStatics() {
		static, _ = rd.Static()
	}
	step := rd.collector.BeginPartition(row.PartitionKey(rd.prefix), static)
	send := func(live *partition.Row) bool {
		step = rd.collector.Row(live)
		return step == eval.Continue
	}
	if step == eval.Continue {
		slices := rd.collector.Slices()
		for i := range slices {
			if reverse {
				i = len(slices) - 1 - i
			}
			if listed {
				step = rd.sendListedRows(slices[i])
			} else {
				rd.walk(slices[i], send)
			}
			if step != eval.Continue {
				break
			}
		}
	}
	return step != eval.Stop && rd.collector.EndPartition() != eval.Stop
}

// appendScanStart appends the key at which a scan begins or resumes.
func appendScanStart(dst []byte, read *partition.Read) []byte {
	if read.After != nil {
		if t := token.Of(read.After.Key); t > read.Span.Start {
			return row.AppendPrefix(dst, t, read.After.Key)
		}
	}
	return row.AppendToken(dst, read.Span.Start+1)
}

// scan sends the partitions of a span. CQL cannot ask for that in reverse.
func (rd *reader) scan(read *partition.Read) {
	if read.Span.Empty() {
		return
	}
	from := appendScanStart(rd.prefix[:0], read)
	rd.it.open(&rd.sources, nil, false)
	for {
		rd.it.advance(from)
		rd.it.skipDead(rd.now)
		key := rd.it.key()
		if key == nil || row.Token(key) > read.Span.End {
			return
		}
		rd.prefix = append(from[:0], row.Prefix(key)...)
		if rd.enter(); !rd.sendPartition() {
			return
		}
		from = append(rd.prefix, row.KindEnd)
	}
}
