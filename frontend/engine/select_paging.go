package engine

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
)

// place is how far a query has read: up to a row or, if after is nil, through all the keys of a token.
type place struct {
	after   *partition.Position
	through token.Token
}

// pagingState is all that links one page to the next, so any node can go on from it at any later time.
//
//	| format: 1 | remaining: 4 | 0 | through: 8 |
//	| format: 1 | remaining: 4 | 1 | after: a partition.Position |
//
// A client may send anything here. The place is only ever compared with keys, and only narrows a query.
type pagingState struct {
	place
	// remaining is what is left of LIMIT, or 0 if there is none.
	remaining int
}

const (
	pagingFormat      = 1
	pagingHeaderBytes = 6
)

func (s *pagingState) encode() []byte {
	state := binary.BigEndian.AppendUint32(append(make([]byte, 0, 64), pagingFormat), uint32(s.remaining))
	if s.after == nil {
		return binary.BigEndian.AppendUint64(append(state, 0), uint64(s.through))
	}
	return partition.AppendPosition(append(state, 1), s.after)
}

// decode borrows state. It never raises s.remaining.
func (s *pagingState) decode(state []byte) error {
	if len(state) < pagingHeaderBytes || state[0] != pagingFormat {
		return badPagingState()
	}
	remaining, hasPosition, rest := binary.BigEndian.Uint32(state[1:]), state[5], state[pagingHeaderBytes:]
	if remaining > math.MaxInt32 {
		return badPagingState()
	}
	s.remaining = plan.Tighter(s.remaining, int(remaining))
	if hasPosition == 0 && len(rest) == 8 {
		s.through = token.Token(binary.BigEndian.Uint64(rest))
		return nil
	}
	s.after = new(partition.Position)
	rest, err := partition.DecodePosition(rest, s.after)
	if hasPosition != 1 || err != nil || len(rest) > 0 || s.after.PartitionRows < 0 {
		return badPagingState()
	}
	return nil
}

func badPagingState() error {
	return cqlerr.Protocolf("Invalid value for the paging state: pass back the bytes that came with the previous page, unchanged")
}

// narrow takes from a query the partitions that earlier pages covered. Afterwards s.after is nil, or lies in the
// first key or token that is left.
func (s *pagingState) narrow(query *plan.Query) error {
	if len(query.Keys) > 0 {
		at := slices.IndexFunc(query.Keys, func(key plan.Key) bool { return s.after != nil && bytes.Equal(key.Bytes, s.after.Key) })
		if at < 0 {
			return cqlerr.Invalidf("The paging state belongs to another query: send it with the same statement and values")
		}
		if query.Keys = query.Keys[at:]; s.after.PartitionDone {
			query.Keys, s.after = query.Keys[1:], nil
		}
		return nil
	}
	start := s.through
	if s.after != nil {
		start = token.Stored(s.after.Key) - 1
	}
	if start < query.Span.Start {
		s.after = nil
	} else {
		query.Span.Start = start
	}
	return nil
}

func clonePosition(position *partition.Position) *partition.Position {
	if position == nil {
		return nil
	}
	clone := *position
	clone.Key, clone.Clustering = bytes.Clone(clone.Key), bytes.Clone(clone.Clustering)
	return &clone
}
