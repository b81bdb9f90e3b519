package storage

import (
	"bytes"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/vector"
	"flotilla/storage/buffer"
	"flotilla/storage/ivf"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

const (
	// A search of a piece costs as much as one read of a row for this many of its vectors.
	vectorsPerRead = 100
	// Reading this much of one range would take a good part of a request's time.
	maxUncoveredBytes = 4 * maxCoveredBytes
)

// vectorSearch is the memory for a Read that has Nearest.
type vectorSearch struct {
	vectorColumn
	query *vector.Query
	// Keys in [from, to) are searched.
	from, to []byte
	// sent has the rows, or for a static vector the partitions, that the collector has seen.
	sent map[string]struct{}

	searcher ivf.Searcher
	scopes   []ivf.Scope
	stored   run.Cursor
}

// searchNearest sends the collector the rows that may be nearest: those that pieces propose, and any that no piece
// covers. Each is read as it is now, so a piece that is out of date costs time and never gives a wrong row.
func (rd *reader) searchNearest(r *Range, v *view, read *partition.Read) error {
	s := &rd.vectors
	if s.query = rd.collector.Query(); s.query == nil || read.Key == nil && read.Span.Empty() {
		return nil
	}
	s.reset(rd.table, subjectOf(rd.table.VectorIndex(read.Nearest.Column)), rd.now)
	s.bound(read)
	s.sent = make(map[string]struct{}, 2*read.Nearest.Count)
	defer func() { s.sent = nil }()
	left := s.uncoveredBytes(&rd.sources)
	if left > 0 {
		wake(r.store.vectorsDue)
	}
	if left > maxUncoveredBytes {
		return cqlerr.New(cqlerr.Overloaded, "The vector index on %s of %s is still being built: try again later", s.column.Name, rd.table)
	}
	vectors := s.openScopes(&rd.sources)
	keys, kept, complete := rd.listFiltered(read, vectors)
	if complete {
		for _, key := range keys {
			rd.sendNear(key)
		}
		return nil
	}
	// A few spare candidates make up for those that rounding puts out of order.
	depth := read.Nearest.Count + max(read.Nearest.Count/4, 2)
	if kept > 0 {
		depth = max(depth, depth*vectors/kept)
	}
	rd.searchPieces(depth)
	rd.searchUncovered()
	r.chargeRead(v.active, rd.searchBuffers(read), extraPerSearchedRow)
	return nil
}

// bound sets from and to.
func (s *vectorSearch) bound(read *partition.Read) {
	if read.Key == nil {
		const aboveAnyLength = "\xff\xff\xff"
		s.from, s.to = row.AppendToken(s.from[:0], read.Span.Start+1), append(row.AppendToken(s.to[:0], read.Span.End), aboveAnyLength...)
		return
	}
	s.from, s.to = row.AppendPrefix(s.from[:0], read.Token, read.Key), row.AppendPrefix(s.to[:0], read.Token, read.Key)
	var end []byte
	if len(read.Slices) > 0 && !s.ofPartition() {
		s.from, end = append(append(s.from, row.KindRegular), read.Slices[0].Start...), read.Slices[len(read.Slices)-1].End
	}
	if len(end) > 0 {
		s.to = append(append(s.to, row.KindRegular), end...)
	} else {
		s.to = append(s.to, row.KindIntervals)
	}
}

// searchPieces asks the pieces for their best, and then for more if those were too often deleted, changed or
// filtered out.
func (rd *reader) searchPieces(firstDepth int) {
	s := &rd.vectors
	s.scopes = slices.DeleteFunc(s.scopes, rd.sendIfFew)
	if len(s.scopes) == 0 {
		return
	}
	s.searcher.Aim(s.query)
	for depth := firstDepth; ; depth *= 4 {
		found := s.searcher.Search(s.scopes, depth)
		for _, c := range found {
			if c.Score+c.Margin >= rd.collector.Threshold() {
				rd.sendNear(c.Index.Key(c.Ordinal))
			}
		}
		if len(found) < depth {
			return
		}
		last := found[depth-1]
		// Among many that are equal but for rounding, one more round is enough.
		if depth > firstDepth {
			last.Margin = -last.Margin
		}
		if last.Score+last.Margin <= rd.collector.Threshold() {
			return
		}
	}
}

// sendIfFew sends all the rows of a scope, such as a small partition, that is cheaper to read than to search.
func (rd *reader) sendIfFew(scope ivf.Scope) (sent bool) {
	if scope.To-scope.From > scope.Index.Vectors/vectorsPerRead {
		return false
	}
	for ordinal := scope.From; ordinal < scope.To; ordinal++ {
		rd.sendNear(scope.Index.Key(ordinal))
	}
	return true
}

// openScopes returns the number of vectors in them.
func (s *vectorSearch) openScopes(sources *sources) (vectors int) {
	s.scopes = s.scopes[:0]
	for _, r := range sources.runs {
		from := laterKey(s.from, r.Start())
		for _, p := range sources.edition.Pieces {
			if p.Run != r.ID || p.Subject != s.Subject || bytes.Compare(p.Last, from) < 0 || bytes.Compare(p.First, s.to) >= 0 {
				continue
			}
			index := p.Index(sources.edition)
			if scope := (ivf.Scope{Index: index, From: index.Seek(from), To: index.Seek(s.to)}); scope.From < scope.To {
				s.scopes = append(s.scopes, scope)
				vectors += scope.To - scope.From
			}
		}
	}
	return vectors
}

func laterKey(a, b []byte) []byte {
	if bytes.Compare(a, b) < 0 {
		return b
	}
	return a
}

func (s *vectorSearch) uncoveredBytes(sources *sources) (sum int64) {
	for _, r := range sources.runs {
		if from := uncovered(sources.edition, r, s.Subject); from != nil {
			first := r.Search(laterKey(from, s.from))
			sum += segmentBytes(r.Segments[first:max(first, r.Search(s.to))])
		}
	}
	return sum
}

func (rd *reader) searchUncovered() {
	s := &rd.vectors
	for _, r := range rd.sources.runs {
		if from := uncovered(rd.sources.edition, r, s.Subject); from != nil {
			s.stored.Open(r, rd.sources.edition, nil)
			rd.searchExactly(&s.stored, laterKey(from, s.from))
		}
	}
}

// searchBuffers returns the number of versions that it read in the buffer that takes writes.
func (rd *reader) searchBuffers(read *partition.Read) (active int64) {
	s := &rd.vectors
	for i, b := range rd.sources.buffers {
		var c buffer.Cursor
		through := rd.sources.through[i]
		if b != nil && (read.Key == nil && c.OpenAll(b, through) || read.Key != nil && c.OpenPartition(b, through, row.Prefix(s.from))) {
			if versions := rd.searchExactly(&c, s.from); i == 0 {
				active = versions
			}
		}
	}
	return active
}

func (rd *reader) searchExactly(source cursor, from []byte) (versions int64) {
	s := &rd.vectors
	s.each(source, from, func(key, value []byte) bool {
		if bytes.Compare(key, s.to) >= 0 {
			return false
		}
		versions++
		if score, ok := s.query.Score(value); ok && score >= rd.collector.Threshold() {
			rd.sendNear(key)
		}
		return true
	})
	return versions
}

// sendNear sends the collector the live rows that take their vector from under a key, unless it has had them.
func (rd *reader) sendNear(key []byte) {
	s, prefix := &rd.vectors, row.Prefix(key)
	if s.ofPartition() {
		key = prefix
	}
	if _, sent := s.sent[string(key)]; sent {
		return
	}
	s.sent[string(key)] = struct{}{}
	rd.prefix = append(rd.prefix[:0], prefix...)
	rd.enter()
	if s.ofPartition() {
		rd.it.open(&rd.sources, rd.prefix, false)
		rd.sendPartition()
		return
	}
	live, _ := rd.Row(key[len(prefix)+1:])
	if live == nil {
		return
	}
	var static *partition.Row
	if rd.table.HasStatics() {
		static, _ = rd.Static()
	}
	if rd.collector.BeginPartition(row.PartitionKey(rd.prefix), static) == eval.Continue {
		rd.collector.Row(live)
	}
	rd.collector.EndPartition()
}
