package engine

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
)

// A search holds this many pages at a time, beside the nearest rows so far.
const maxNearestLanes = 16

// readNearest answers ORDER BY ... ANN OF, in one page whatever the page size. It blocks.
func (r *selectRun) readNearest(ctx context.Context) (Result, error) {
	if r.call.Consistency.IsSerial() {
		return Result{}, cqlerr.Invalidf("ANN OF cannot be read at %s: use QUORUM", r.call.Consistency)
	}
	share := &resultShare{budget: &r.call.engine.results}
	defer share.release()
	var best []partition.Neighbour
	for reads := range slices.Chunk(r.nearestReads(), maxNearestLanes) {
		found, err := r.search(cmp.Or(r.call.Context, ctx), reads, share)
		if err != nil {
			return Result{}, err
		}
		// The sort is stable, so equally near rows stay in the order of a scan.
		best = append(best, found...)
		slices.SortStableFunc(best, func(a, b partition.Neighbour) int { return cmp.Compare(b.Score, a.Score) })
		kept := min(len(best), r.query.Limit)
		_ = share.change(-neighbourBytes(best[kept:]))
		best = slices.Delete(best, kept, len(best))
	}
	for i := range best {
		rows := best[i : i+1]
		if rows[0].Outputs == nil {
			var err error
			if rows, err = r.search(ctx, []partition.Read{r.readOfRow(&rows[0])}, share); err != nil {
				return Result{}, err
			}
		}
		for _, row := range rows { // none, if it was deleted since
			if err := r.addRows(partition.Page{Rows: row.Outputs, Count: 1}); err != nil {
				return Result{}, err
			}
		}
	}
	return r.answer(r.result.rows, true), nil
}

// nearestReads returns a read for the one partition, or for each range.
func (r *selectRun) nearestReads() (reads []partition.Read) {
	read := r.query.Read
	for _, key := range r.query.Keys {
		read.Key, read.Token = key.Bytes, key.Token
		reads = append(reads, read)
	}
	if !r.query.Span.Empty() {
		for _, read.Span = range r.call.spans(r.plan.Table, r.query.Span) {
			reads = append(reads, read)
		}
	}
	return reads
}

func (r *selectRun) readOfRow(row *partition.Neighbour) partition.Read {
	read, one := r.query.Read, *r.query.Read.Nearest
	read.Key, read.Token, read.Nearest, one.Count = row.Key, token.Of(row.Key), &one, 1
	if len(row.Clustering) > 0 {
		read.Slices = []partition.Slice{{Start: row.Clustering, End: append(bytes.Clone(row.Clustering), 0)}}
	}
	return read
}

// search runs reads side by side, and returns their rows in order.
func (r *selectRun) search(ctx context.Context, reads []partition.Read, share *resultShare) (found []partition.Neighbour, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pages, done := make([]partition.Page, len(reads)), make(chan error, len(reads))
	for i := range reads {
		r.call.read(&reads[i], func(page partition.Page, err error) {
			pages[i] = partition.Page{Rows: bytes.Clone(page.Rows), Count: page.Count}
			done <- err
		})
	}
	for range reads {
		err = cmp.Or(err, <-done)
	}
	found = make([]partition.Neighbour, 0, len(pages)*pages[0].Count)
	for i := range pages {
		found = slices.AppendSeq(found, pages[i].Neighbours())
	}
	return found, cmp.Or(err, share.change(neighbourBytes(found)))
}

func neighbourBytes(rows []partition.Neighbour) (sum int) {
	for i := range rows {
		sum += len(rows[i].Key) + len(rows[i].Clustering) + len(rows[i].Outputs)
	}
	return sum
}
