package storage

import (
	"bytes"
	"math"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/storage/row"
)

// listFiltered returns the keys that an index lists for the read's filters, if they are few enough to rank exactly.
// Otherwise it returns a guess at their number, which is 0 if no index can tell.
func (rd *reader) listFiltered(read *partition.Read, vectors int) (keys [][]byte, guess int, complete bool) {
	if len(read.Filters) == 0 || !rd.usesIndex(read, 0) {
		return nil, 0, false
	}
	defer rd.closeIndex()
	// If a filter keeps m of n rows, ranking those takes m reads. Filtering what the pieces propose takes about
	// count·n/m reads, and a search.
	most := int(math.Sqrt(float64(read.Nearest.Count*vectors))) + vectors/vectorsPerRead + read.Nearest.Count
	add := func(key []byte) bool {
		keys = append(keys, bytes.Clone(key))
		guess = extrapolate(read, len(keys), row.Token(key))
		return guess <= most
	}
	for c := &rd.candidates; rd.enterCandidate(); {
		if c.search.FindsPartitions() {
			if !rd.eachKey(add) {
				return nil, guess, false
			}
			rd.leaveCandidate(false)
		} else if add(c.key()) {
			rd.start = append(append(rd.start[:0], c.key()...), 0)
			c.advance(rd.start, false)
		} else {
			return nil, guess, false
		}
	}
	return keys, len(keys), true
}

// extrapolate guesses how many keys a read's span has, from those up to a token.
func extrapolate(read *partition.Read, keys int, through token.Token) int {
	const leastSample, mostGrowth = 16, 1 << 20
	if read.Key != nil || keys < leastSample {
		return keys
	}
	return int(float64(keys) * min(float64(uint64(read.Span.End-read.Span.Start))/float64(uint64(through-read.Span.Start)), mostGrowth))
}

// eachKey visits the keys of the entered partition that may hold a vector, and reports whether it reached the end.
func (rd *reader) eachKey(visit func(key []byte) bool) bool {
	if rd.vectors.ofPartition() {
		return visit(rd.prefix)
	}
	rd.bound(partition.Slice{})
	rd.it.open(&rd.sources, rd.prefix, false)
	for rd.it.advance(rd.start); rd.it.key() != nil && rd.it.before(rd.it.key(), rd.end); rd.it.next() {
		if !visit(rd.it.key()) {
			return false
		}
	}
	return true
}
