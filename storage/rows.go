package storage

import (
	"bytes"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// liveRows finds what is live in one table, a partition at a time. It is reusable, and implements
// eval.Partition.
type liveRows struct {
	table        *schema.Table
	sources      sources
	now          row.Seconds
	hasIntervals bool

	prefix []byte
	cover  row.Cover
	gaps   gaps
	held   heldRow

	it                 iterator
	coverFinder        finder
	static, regular    rowSpace
	start, end, lookup []byte
}

// rowSpace is the memory behind one row.
type rowSpace struct {
	partition.Row
	newest partition.Micros
	finder finder
	merger row.Merger
}

func (l *liveRows) open(s sources, now row.Seconds) {
	l.sources, l.now, l.hasIntervals = s, now, s.hasIntervals()
}

func (l *liveRows) close() {
	l.sources = sources{}
	l.it.close()
}

// enter moves to the partition in l.prefix.
func (l *liveRows) enter() {
	l.cover, l.gaps.rowsWorthNoting = nil, 0
	if l.hasIntervals {
		l.cover = l.coverFinder.intervals(&l.sources, l.prefix)
	}
	if l.held.load(l.sources.held, l.prefix); l.held.intervals.Body != nil {
		l.cover = append(l.cover, l.held.intervals)
	}
}

// appendKey appends a key of the partition.
func (l *liveRows) appendKey(dst []byte, kind byte, clustering []byte) []byte {
	return append(append(append(dst, l.prefix...), kind), clustering...)
}

// resolve returns what is live of a row's versions, or nil.
func (l *liveRows) resolve(space *rowSpace, key []byte, versions []row.Version) *partition.Row {
	if len(versions) == 0 {
		return nil
	}
	v, cover, suffix := versions[0], row.Uncovered, key[len(l.prefix):]
	if len(versions) > 1 {
		space.merger.Load(versions)
		v = space.merger.Version()
	}
	if len(l.cover) > 0 {
		cover = l.cover.At(suffix, v.Settled()).Timestamp
	}
	var live bool
	if space.newest, live = v.Live(&space.Row, l.table, cover, l.now); !live {
		return nil
	}
	space.Clustering = suffix[1:]
	return &space.Row
}

// Static returns the static row, or nil.
func (l *liveRows) Static() (*partition.Row, error) {
	l.lookup = l.appendKey(l.lookup[:0], row.KindStatic, nil)
	return l.resolve(&l.static, l.lookup, l.static.finder.row(&l.sources, l.lookup)), nil
}

// Row returns one row, or nil.
func (l *liveRows) Row(clustering []byte) (*partition.Row, error) {
	l.lookup = l.appendKey(l.lookup[:0], row.KindRegular, clustering)
	return l.resolve(&l.regular, l.lookup, l.regular.finder.visibleRow(&l.sources, l.lookup, l.table)), nil
}

// First returns the partition's first row that is wanted, or nil.
func (l *liveRows) First(wanted func(*partition.Row) bool) (first *partition.Row, _ error) {
	l.it.open(&l.sources, l.prefix, false)
	l.walk(partition.Slice{}, func(found *partition.Row) bool {
		if wanted(found) {
			first = found
		}
		return first == nil
	})
	return first, nil
}

// bound sets l.start and l.end to the ends of a slice of the partition.
func (l *liveRows) bound(slice partition.Slice) {
	l.start = l.appendKey(l.start[:0], row.KindRegular, slice.Start)
	if len(slice.End) == 0 {
		l.end = l.appendKey(l.end[:0], row.KindRegular+1, nil)
	} else {
		l.end = l.appendKey(l.end[:0], row.KindRegular, slice.End)
	}
}

// walk visits the live rows of a slice, which must lie ahead of the open iterator, until visit returns
// false. It reports whether it reached the slice's end.
func (l *liveRows) walk(slice partition.Slice, visit func(*partition.Row) bool) bool {
	l.bound(slice)
	from, to := l.start, l.end
	if l.it.reverse {
		from, to = to, from
	}
	dead := 0
	l.it.advance(from)
	for key := l.it.key(); key != nil && l.it.before(key, to); key = l.it.key() {
		live := l.resolve(&l.regular, key, l.it.current())
		if live == nil {
			l.passDead(key, dead)
			dead++
			continue
		}
		if dead > 0 {
			l.gaps.endStreak(dead, l.it.reverse)
			dead = 0
		}
		if !visit(live) {
			return false
		}
		l.it.next()
	}
	l.gaps.endStreak(dead, l.it.reverse)
	return true
}

// Looking for blocks to skip costs about as much as passing this many dead rows.
const deadRowsPerSkip = 4

// passDead moves on from a dead row that follows this many others: past a gap that earlier reads found, or
// past whole blocks, or else by one row.
func (l *liveRows) passDead(key []byte, dead int) {
	if beyond := l.gaps.passDead(key, dead, l.it.reverse); beyond != nil {
		l.it.advance(beyond)
		return
	}
	if dead%deadRowsPerSkip != deadRowsPerSkip-1 {
		l.it.next()
		return
	}
	covering := l.cover.At(key[len(l.prefix):], 0)
	l.it.next()
	if covering.Timestamp != row.Uncovered {
		limit := covering.End
		if l.it.reverse {
			limit = covering.Start
		}
		limit = append(bytes.Clone(l.prefix), limit...)
		l.it.skip(len(l.it.heads), &run.Skip{DeadAt: -1, Covered: covering.Timestamp, Limit: limit, Reverse: l.it.reverse})
	}
	l.it.skipDead(l.now)
}
