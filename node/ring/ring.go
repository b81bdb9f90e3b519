// Package ring lays ranges out over nodes, decides how the layout changes as nodes come and go, and finds the range
// that holds a token. It does no I/O: committing a change, and moving replicas, are left to package node.
package ring

import (
	"cmp"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
)

// Ring finds ranges by token.
type Ring struct {
	ends []token.Token
}

// New indexes ranges, which are in ring order and cover the ring.
func New(ranges []*peerpb.Range) Ring {
	ends := make([]token.Token, len(ranges))
	for i, r := range ranges {
		ends[i] = token.Token(r.End)
	}
	return Ring{ends}
}

// Find returns the position of the range that holds t.
func (r Ring) Find(t token.Token) int {
	position, _ := slices.BinarySearch(r.ends, t)
	return position
}

// Cut divides span at the boundaries of ranges.
func (r Ring) Cut(span token.Span) []token.Span {
	var parts []token.Span
	for !span.Empty() {
		end := min(span.End, r.ends[r.Find(span.Start+1)])
		parts = append(parts, token.Span{Start: span.Start, End: end})
		span.Start = end
	}
	return parts
}

// Span returns the tokens of a range.
func Span(r *peerpb.Range) token.Span {
	return token.Span{Start: token.Token(r.Start), End: token.Token(r.End)}
}

// ChildSpan returns the tokens that a split gives away.
func ChildSpan(child *peerpb.ChildRange) token.Span {
	return token.Span{Start: token.Token(child.Start), End: token.Token(child.End)}
}

// Rest returns what a split leaves of a span. It fails unless the child is at just one end of that.
func Rest(whole token.Span, child *peerpb.ChildRange) (rest token.Span, ok bool) {
	taken := ChildSpan(child)
	switch {
	case taken.Start == whole.Start:
		rest = token.Span{Start: taken.End, End: whole.End}
	case taken.End == whole.End:
		rest = token.Span{Start: whole.Start, End: taken.Start}
	}
	return rest, !rest.Empty() && !taken.Empty()
}

// Share returns the part of the ring that a range covers, from 0 to 1.
func Share(r *peerpb.Range) float64 { return shareBetween(r.Start, r.End) }

// Member returns the member with the given id, or nil.
func Member(layout *peerpb.Layout, id string) *peerpb.Member {
	if i := slices.IndexFunc(layout.Members, func(m *peerpb.Member) bool { return m.Id == id }); i >= 0 {
		return layout.Members[i]
	}
	return nil
}

const (
	// Drivers never notice a node's tokens changing, so they are fixed. Each is a range boundary, and few
	// ranges are faster than many; four still let a later node take an even share.
	tokensPerNode = 4

	// MaxReplicas is the number of copies of a range, in a cluster with that many nodes.
	MaxReplicas = 3

	// MetadataID is the id of the group that holds the layout and the schema.
	MetadataID = 1

	// FirstRangeID leaves the ids below it to groups that hold no rows.
	FirstRangeID = 2
)

// Found deals evenly spaced tokens to the members of a new cluster, and returns its ranges.
func Found(members []*peerpb.Member) []*peerpb.Range {
	count := len(members) * tokensPerNode
	width := ^uint64(0) / uint64(count)
	ranges := make([]*peerpb.Range, count)
	start := int64(token.Min)
	for i := range ranges {
		end := start + int64(width)
		if i == count-1 {
			end = int64(token.Max) // so that no range wraps
		}
		owner := i % len(members)
		members[owner].Tokens = append(members[owner].Tokens, end)
		replicas := walk(slices.Concat(members[owner:], members[:owner]))
		ranges[i] = &peerpb.Range{Id: uint64(FirstRangeID + i), Start: start, End: end, Replicas: replicas, Target: slices.Clone(replicas)}
		start = end
	}
	return ranges
}

// replicasAmong returns the number of copies of a range in a cluster of that many nodes.
func replicasAmong(nodes int) int {
	if nodes < MaxReplicas {
		return 1 // two voters stop when either does, which is worse than one
	}
	return MaxReplicas
}

// walk picks a range's replicas as drivers do, from the members in ring order, but prefers a datacenter and then a
// rack that has no replica yet. It uses up candidates.
func walk(candidates []*peerpb.Member) []string {
	var ids []string
	inDatacenter, inRack := map[string]int{}, map[[2]string]int{}
	rack := func(m *peerpb.Member) [2]string { return [2]string{m.Datacenter, m.Rack} }
	for range min(replicasAmong(len(candidates)), len(candidates)) {
		best := slices.MinFunc(candidates, func(a, b *peerpb.Member) int {
			return cmp.Or(inDatacenter[a.Datacenter]-inDatacenter[b.Datacenter], inRack[rack(a)]-inRack[rack(b)])
		})
		candidates = slices.DeleteFunc(candidates, func(m *peerpb.Member) bool { return m == best })
		inDatacenter[best.Datacenter]++
		inRack[rack(best)]++
		ids = append(ids, best.Id)
	}
	return ids
}
