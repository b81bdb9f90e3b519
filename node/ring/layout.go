package ring

import (
	"cmp"
	"slices"

	"flotilla/api/peerpb"
)

// IDs returns the ids of members.
func IDs(members []*peerpb.Member) []string {
	ids := make([]string, len(members))
	for i, member := range members {
		ids[i] = member.Id
	}
	return ids
}

// Groups returns the metadata group and the ranges.
func Groups(layout *peerpb.Layout) []*peerpb.Range {
	return append([]*peerpb.Range{layout.Metadata}, layout.Ranges...)
}

// Group returns the range, or the metadata group, with the given id, or nil.
func Group(layout *peerpb.Layout, id uint64) *peerpb.Range {
	if id == MetadataID {
		return layout.Metadata
	}
	if i := slices.IndexFunc(layout.Ranges, func(r *peerpb.Range) bool { return r.Id == id }); i >= 0 {
		return layout.Ranges[i]
	}
	return nil
}

// Holds tells whether a node has a replica of a range, or is to get one.
func Holds(r *peerpb.Range, node string) bool {
	return slices.Contains(r.Replicas, node) || slices.Contains(r.Learners, node) || slices.Contains(r.Target, node)
}

// Settled tells whether a range has the replicas that it should have, and no others.
func Settled(r *peerpb.Range) bool { return len(r.Learners) == 0 && sameNodes(r.Replicas, r.Target) }

func sameNodes(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(id string) bool { return !slices.Contains(b, id) })
}

// Publish enters what a range's leader says of it, unless the layout knows better. children are from all of its splits.
func Publish(layout *peerpb.Layout, said *peerpb.Range, children []*peerpb.ChildRange) {
	r := Group(layout, said.Id)
	if r == nil {
		return // it is a child, and its parent's leader has yet to publish
	}
	for r.Epoch < said.Epoch {
		split(layout, r, children[len(children)-int(said.Epoch-r.Epoch)])
	}
	// The term comes first, as a recovered group may have gone back to an earlier index.
	if cmp.Or(cmp.Compare(said.Term, r.Term), cmp.Compare(said.ConfigurationIndex, r.ConfigurationIndex)) > 0 {
		r.Replicas, r.Learners, r.Term, r.ConfigurationIndex = said.Replicas, said.Learners, said.Term, said.ConfigurationIndex
	}
}

// split gives a child the replicas that its parent had before, which include all of the child's founders.
func split(layout *peerpb.Layout, parent *peerpb.Range, child *peerpb.ChildRange) {
	rest, _ := Rest(Span(parent), child)
	parent.Start, parent.End, parent.Epoch = int64(rest.Start), int64(rest.End), parent.Epoch+1
	layout.Ranges = append(layout.Ranges, &peerpb.Range{
		Id: child.Id, Start: child.Start, End: child.End, Epoch: parent.Epoch,
		Replicas: slices.Clone(parent.Replicas), Learners: slices.Clone(parent.Learners), Target: slices.Clone(parent.Target),
	})
	SortRanges(layout.Ranges)
}

// SortRanges puts ranges in ring order.
func SortRanges(ranges []*peerpb.Range) {
	slices.SortFunc(ranges, func(a, b *peerpb.Range) int { return cmp.Compare(a.End, b.End) })
}

// Knows tells whether the layout's entry for a range already holds all that its leader says.
func Knows(r, said *peerpb.Range) bool {
	return r.Epoch >= said.Epoch && sameNodes(r.Replicas, said.Replicas) && sameNodes(r.Learners, said.Learners) &&
		(r.Term == 0 || r.ConfigurationIndex == said.ConfigurationIndex) && said.Term < r.Term+Leap
}
