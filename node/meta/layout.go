package meta

import (
	"maps"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"flotilla/api/peerpb"
	"flotilla/node/folder"
	"flotilla/node/ring"
)

// Layout returns the members and the ranges, which the caller must not change. It is one atomic load.
func (s *State) Layout() *peerpb.Layout { return s.layout.Load() }

// WatchLayout calls changed, which must not block, after each change to the layout.
func (s *State) WatchLayout(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onLayout = changed
}

// NewLayoutChange returns the command that replaces the layout before with after, unless another change is first.
// The proposer decides everything, so releases that would decide differently still apply it alike.
func NewLayoutChange(before, after *peerpb.Layout) ([]byte, error) {
	known, delta := byID(before.Ranges), proto.CloneOf(after)
	delta.Ranges = slices.DeleteFunc(delta.Ranges, func(r *peerpb.Range) bool { return proto.Equal(r, known[r.Id]) })
	change := &peerpb.LayoutChange{Id: rand.Uint64(), BaseVersion: before.Version, Layout: delta}
	return (&peerpb.MetadataCommand{
		Format:  commandFormat,
		Command: &peerpb.MetadataCommand_LayoutChange{LayoutChange: change},
	}).MarshalVT()
}

func (s *State) applyLayout(change *peerpb.LayoutChange) (committed bool) {
	if before, after := s.record.Layout, change.Layout; before.Version == change.BaseVersion {
		ranges := byID(before.Ranges)
		maps.Copy(ranges, byID(after.Ranges))
		after.Ranges = slices.Collect(maps.Values(ranges))
		ring.SortRanges(after.Ranges)
		s.record.Layout = after
		s.remember(change.Id)
	}
	return slices.Contains(s.record.RecentChanges, change.Id)
}

func byID(ranges []*peerpb.Range) map[uint64]*peerpb.Range {
	found := make(map[uint64]*peerpb.Range, len(ranges))
	for _, r := range ranges {
		found[r.Id] = r
	}
	return found
}

// StoredLayout returns the layout in the state at path, or else genesis.
func StoredLayout(path string, genesis *peerpb.Layout) *peerpb.Layout {
	var record peerpb.Metadata
	if folder.ReadRecord(path, &record) != nil {
		return genesis
	}
	return record.Layout
}
