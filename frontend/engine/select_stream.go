package engine

import (
	"bytes"
	"cmp"
	"context"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
)

// A stream holds at most one joined page for each lane, so these bound its memory.
const (
	maxKeyLanes     = 32
	maxSpanLanes    = 8
	joinedPageBytes = 256 << 10
	// A scan that ended with fewer rows than sparseRows, as most through an index do, next asks many ranges at once.
	sparseRows     = 1000
	maxSparseLanes = 32
)

// pageStream reads a query's partitions or spans in order, and ahead of need in parallel. Its methods block.
type pageStream struct {
	ctx    context.Context
	cancel context.CancelFunc
	call   *Call
	query  *plan.Query

	// lanes are the partitions or spans that have been opened, and keys or spans those that follow.
	lanes []*lane
	keys  []plan.Key
	spans []token.Span

	// reached is the end of the last page that next returned.
	reached place
	// The rows and lanes that are behind tell how many lanes will fill a page.
	rowsRead, lanesRead int
	resumed             bool // the first lane is only the rest of one, and tells nothing
	sparse              bool // the statement's last scan was

	// share covers the lanes' pages, and handedBytes: the result when next was last called, and the page it returned.
	share       resultShare
	result      *resultRows
	handedBytes int
}

// newPageStream starts behind r.resume.after, which is nil or lies in the query's first key or token.
func newPageStream(ctx context.Context, r *selectRun) *pageStream {
	s := &pageStream{call: r.call, query: &r.query, keys: r.query.Keys, result: &r.result}
	s.share.budget = &r.call.engine.results
	s.ctx, s.cancel = context.WithCancel(cmp.Or(r.call.Context, ctx))
	if !r.query.Span.Empty() {
		s.spans = r.call.spans(r.plan.Table, r.query.Span)
		s.sparse = r.sparse.Load()
	}
	if s.openLane() {
		s.lanes[0].read.After, s.resumed = r.resume.after, r.resume.after != nil
	}
	return s
}

// close waits for the reads that are under way, since they borrow the call's values.
func (s *pageStream) close() {
	s.cancel()
	for _, l := range s.lanes {
		l.fetching.Wait()
	}
	s.share.release()
}

// wasSparse reports whether the stream has read all that it can, and found little.
func (s *pageStream) wasSparse() bool { return !s.more() && s.rowsRead < sparseRows }

// more reports whether next may find more rows.
func (s *pageStream) more() bool { return len(s.lanes)+len(s.keys)+len(s.spans) > 0 }

func (s *pageStream) openLane() bool {
	read := s.query.Read
	read.After = nil
	switch {
	case len(s.keys) > 0:
		read.Key, read.Token, s.keys = s.keys[0].Bytes, s.keys[0].Token, s.keys[1:]
	case len(s.spans) > 0:
		read.Span, s.spans = s.spans[0], s.spans[1:]
	default:
		return false
	}
	s.lanes = append(s.lanes, &lane{stream: s, read: read})
	return true
}

// lanesFor guesses how many lanes hold the given number of rows. Reading more would waste work, as every page
// of a long scan would then fetch from every range.
func (s *pageStream) lanesFor(rows int) int {
	most, lanesRead, rowsRead := maxSpanLanes, s.lanesRead, s.rowsRead
	if len(s.query.Keys) > 0 {
		most = maxKeyLanes
		if lanesRead == 0 && s.query.MostPartitionRows > 0 {
			lanesRead, rowsRead = 1, s.query.MostPartitionRows
		}
	}
	if s.sparse && s.rowsRead < sparseRows {
		return maxSparseLanes
	}
	if rows == 0 {
		return most
	}
	return min(1+(rows-1)*lanesRead/max(rowsRead, 1), most)
}

// next returns the next rows, at most limit of them unless that is 0, and possibly none. The caller owns them.
// There must be more.
func (s *pageStream) next(limit int) (partition.Page, error) {
	if err := s.share.change(s.result.size() - s.handedBytes); err != nil {
		return partition.Page{}, err
	}
	for len(s.lanes) < s.lanesFor(limit) && s.openLane() {
	}
	for _, l := range s.lanes {
		if !l.asked {
			l.fetch(limit)
		}
	}
	head := s.lanes[0]
	head.fetching.Wait()
	// Only a replica can tell where a page ends, so one that has turned out too long is read again.
	if limit > 0 && head.page.Count > limit {
		_ = s.share.change(-len(head.page.Rows))
		head.fetch(limit)
		head.fetching.Wait()
	}
	page := head.page
	head.asked, head.page = false, partition.Page{}
	if head.err != nil {
		return page, head.err
	}
	s.rowsRead, s.handedBytes = s.rowsRead+page.Count, s.result.size()+len(page.Rows)
	s.advance(page.Next)
	return page, nil
}

// advance moves the first lane to a position, or past its end if that is nil.
func (s *pageStream) advance(next *partition.Position) {
	read := &s.lanes[0].read
	switch {
	case next != nil && (read.Key == nil || !next.PartitionDone):
		read.After, s.reached = next, place{after: next}
		return
	case read.Key != nil:
		s.reached = place{after: &partition.Position{Key: read.Key, PartitionDone: true}}
	default:
		s.reached = place{through: read.Span.End}
	}
	s.lanes = s.lanes[1:]
	if s.lanesRead++; s.resumed {
		s.resumed, s.rowsRead, s.lanesRead = false, 0, 0
	}
}

// skip leaves out the rest of a partition, if the last page ended inside it.
func (s *pageStream) skip(key []byte) {
	if after := s.reached.after; after != nil && !after.PartitionDone && bytes.Equal(after.Key, key) {
		s.advance(&partition.Position{Key: after.Key, PartitionDone: true})
	}
}
