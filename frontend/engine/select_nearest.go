package engine

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
)

// A search has this many reads under way at a time.
const maxNearestLanes = 16

// nearestLane searches one partition or range.
type nearestLane struct {
	read    partition.Read
	nearest partition.Nearest
	page    partition.Page
}

// laneRow is a row that a lane found.
type laneRow struct {
	partition.Neighbour
	lane *nearestLane
}

// nearestSearch is one execution of ORDER BY ... ANN OF. Its methods block.
type nearestSearch struct {
	*selectRun
	ctx   context.Context
	share resultShare
}

// readNearest answers in one page, whatever the page size.
func (r *selectRun) readNearest(ctx context.Context) (Result, error) {
	if r.call.Consistency.IsSerial() {
		return Result{}, cqlerr.Invalidf("ANN OF cannot be read at %s: use QUORUM", r.call.Consistency)
	}
	s := &nearestSearch{selectRun: r, ctx: cmp.Or(r.call.Context, ctx)}
	s.share.budget = &r.call.engine.results
	defer s.share.release()
	lanes := s.openLanes()
	if err := s.fetch(lanes); err != nil {
		return Result{}, err
	}
	best := s.merge(lanes)
	if again := s.widen(best); len(again) > 0 {
		if err := s.fetch(again); err != nil {
			return Result{}, err
		}
		best = s.merge(lanes)
	}
	for i := range best {
		if err := s.add(&best[i].Neighbour); err != nil {
			return Result{}, err
		}
	}
	return r.answer(r.result.rows, true), nil
}

func (s *nearestSearch) newLane(count int) *nearestLane {
	l := &nearestLane{read: s.query.Read, nearest: *s.query.Read.Nearest}
	l.read.Nearest, l.nearest.Count = &l.nearest, min(count, s.query.Limit)
	return l
}

// openLanes asks each range only for as many rows as it is likely to have among the nearest, if those lie at random
// on the ring: its share, and two and a half standard deviations more.
func (s *nearestSearch) openLanes() (lanes []*nearestLane) {
	for _, key := range s.query.Keys {
		l := s.newLane(s.query.Limit)
		l.read.Key, l.read.Token = key.Bytes, key.Token
		lanes = append(lanes, l)
	}
	if s.query.Span.Empty() {
		return lanes
	}
	width := func(span token.Span) float64 { return float64(uint64(span.End - span.Start)) }
	for _, span := range s.call.spans(s.plan.Table, s.query.Span) {
		expected := float64(s.query.Limit) * width(span) / width(s.query.Span)
		l := s.newLane(int(expected+2.5*math.Sqrt(expected)) + 1)
		l.read.Span = span
		lanes = append(lanes, l)
	}
	return lanes
}

// widen raises to the whole limit, and returns, the lanes that may have more of the best rows than they were asked for.
func (s *nearestSearch) widen(best []laneRow) (widened []*nearestLane) {
	rows := map[*nearestLane]int{}
	for _, row := range best {
		l := row.lane
		if rows[l]++; rows[l] == l.nearest.Count && l.nearest.Count < s.query.Limit {
			l.nearest.Count, widened = s.query.Limit, append(widened, l)
		}
	}
	return widened
}

// fetch replaces the lanes' pages.
func (s *nearestSearch) fetch(lanes []*nearestLane) (err error) {
	done := make(chan error, maxNearestLanes)
	for some := range slices.Chunk(lanes, maxNearestLanes) {
		for _, l := range some {
			s.call.read(&l.read, func(page partition.Page, err error) {
				grown := len(page.Rows) - len(l.page.Rows)
				l.page = partition.Page{Rows: bytes.Clone(page.Rows), Count: page.Count}
				done <- cmp.Or(err, s.share.change(grown))
			})
		}
		for range some {
			err = cmp.Or(err, <-done)
		}
		if err = cmp.Or(err, s.ctx.Err()); err != nil {
			break
		}
	}
	return err
}

// merge returns the nearest rows. Those that are equally near stay in the order of a scan.
func (s *nearestSearch) merge(lanes []*nearestLane) (rows []laneRow) {
	for _, l := range lanes {
		for found := range l.page.Neighbours() {
			rows = append(rows, laneRow{found, l})
		}
	}
	slices.SortStableFunc(rows, func(a, b laneRow) int { return cmp.Compare(b.Score, a.Score) })
	return rows[:min(len(rows), s.query.Limit)]
}

// add adds a row to the result. One that its page had no room for is read now, unless it was deleted since.
func (s *nearestSearch) add(row *partition.Neighbour) error {
	if row.Outputs != nil {
		return s.addRows(partition.Page{Rows: row.Outputs, Count: 1})
	}
	l := s.newLane(1)
	l.read.Key, l.read.Token = row.Key, token.Of(row.Key)
	if len(row.Clustering) > 0 {
		l.read.Slices = []partition.Slice{{Start: row.Clustering, End: append(bytes.Clone(row.Clustering), 0)}}
	}
	err := s.fetch([]*nearestLane{l})
	for found := range l.page.Neighbours() {
		err = cmp.Or(err, s.addRows(partition.Page{Rows: found.Outputs, Count: 1}))
	}
	return err
}
