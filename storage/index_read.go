package storage

import (
	"bytes"

	"flotilla/api/token"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/row"
)

// usesIndex reports whether an index should find the read's rows, and opens rd.candidates if so. One that is not
// wholly built is never used: the read filters every row instead.
func (rd *reader) usesIndex(read *partition.Read, unindexedRows int) bool {
	c := &rd.candidates
	if read.Reverse || read.Key == nil && read.Span.Empty() || read.Key != nil && rd.isSmall(read.Slices, unindexedRows) {
		return false
	}
	if !c.choose(rd.table, &rd.sources, read.Filters) || read.Key != nil && c.search.FindsPartitions() {
		return false
	}
	from := rd.prefix
	if read.Key != nil {
		rd.last = rd.appendKey(rd.last[:0], row.KindEnd, nil)
	} else if from, rd.last = appendScanStart(rd.prefix[:0], read), nil; read.Span.End != token.Max {
		rd.last = row.AppendToken(nil, read.Span.End+1)
	}
	c.open(from, rd.last)
	rd.regular.finder.standing, rd.static.finder.standing = c.entries, c.entries
	return true
}

// isSmall reports whether the partition in rd.prefix has fewer than so many rows from the first slice to the last.
func (rd *reader) isSmall(slices []partition.Slice, rows int) bool {
	if len(rd.table.Clustering) == 0 {
		return true
	}
	var all partition.Slice
	if len(slices) > 0 {
		all = partition.Slice{Start: slices[0].Start, End: slices[len(slices)-1].End}
	}
	rd.bound(all)
	rd.it.open(&rd.sources, rd.prefix, false)
	rd.it.advance(rd.start)
	for range rows {
		if key := rd.it.key(); key == nil || !rd.it.before(key, rd.end) {
			return true
		}
		rd.it.next()
	}
	return false
}

// enterCandidate enters the partition of the current candidate, and reports false if there is none.
func (rd *reader) enterCandidate() bool {
	key := rd.candidates.key()
	if key == nil || rd.last != nil && bytes.Compare(key, rd.last) >= 0 {
		return false
	}
	rd.prefix = append(rd.prefix[:0], row.Prefix(key)...)
	rd.enter()
	return true
}

// leaveCandidate moves on to the next partition that has a candidate.
func (rd *reader) leaveCandidate(stale bool) {
	rd.end = rd.appendKey(rd.end[:0], row.KindEnd, nil)
	rd.candidates.advance(rd.end, stale)
}

// sendCandidates sends what the open index lists.
func (rd *reader) sendCandidates() {
	for rd.enterCandidate() {
		if !rd.candidates.search.FindsPartitions() {
			if !rd.sendRows(true, false) {
				return
			}
			rd.leaveCandidate(false)
			continue
		}
		stale := !rd.partitionIsListed()
		rd.it.open(&rd.sources, rd.prefix, false)
		goesOn := rd.sendPartition()
		if rd.leaveCandidate(stale); !goesOn {
			return
		}
	}
}

func (rd *reader) partitionIsListed() bool {
	live, _ := rd.Static()
	if live == nil && rd.candidates.search.Column.Role == schema.PartitionKey {
		live, _ = rd.First(func(*partition.Row) bool { return true })
	}
	return rd.candidates.lists(rd.prefix, live)
}

// sendListedRows sends the candidates in one slice of the entered partition.
func (rd *reader) sendListedRows(slice partition.Slice) eval.Step {
	step := eval.Continue
	rd.walkListed(slice, func(clustering []byte, live *partition.Row) bool {
		if live == nil {
			step = rd.collector.Pass(clustering)
		} else {
			step = rd.collector.Row(live)
		}
		return step == eval.Continue
	})
	return step
}

// walkListed visits the candidates in one slice of the entered partition, until visit returns false. live is nil
// for one that turns out not to have a term of the search.
func (rd *reader) walkListed(slice partition.Slice, visit func(clustering []byte, live *partition.Row) bool) {
	c := &rd.candidates
	rd.bound(slice)
	c.advance(rd.start, false)
	for key := c.key(); key != nil && bytes.Compare(key, rd.end) < 0; key = c.key() {
		clustering := key[len(rd.prefix)+1:]
		live, _ := rd.Row(clustering)
		if !c.lists(key, live) {
			live = nil
		}
		if !visit(clustering, live) {
			return
		}
		rd.start = append(append(rd.start[:0], key...), 0)
		c.advance(rd.start, live == nil)
	}
}

func (rd *reader) closeIndex() {
	rd.candidates.close()
	rd.regular.finder.standing, rd.static.finder.standing = nil, nil
}
