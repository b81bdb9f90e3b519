package ring

import (
	"errors"
	"fmt"
	"slices"

	"flotilla/api/peerpb"
)

// The states of a member.
//
//	Joining ──> Normal ──> Leaving ──> Left ──> gone
//	any, once it is dead ──> Removing or Expelled ──> gone
const (
	Normal   = peerpb.MemberState_MEMBER_STATE_NORMAL
	Joining  = peerpb.MemberState_MEMBER_STATE_JOINING
	Leaving  = peerpb.MemberState_MEMBER_STATE_LEAVING
	Left     = peerpb.MemberState_MEMBER_STATE_LEFT
	Removing = peerpb.MemberState_MEMBER_STATE_REMOVING
	Expelled = peerpb.MemberState_MEMBER_STATE_EXPELLED
)

// ErrNameInUse means that a member which still answers has a newcomer's name.
var ErrNameInUse = errors.New("a member that still answers has the same name")

// Announced tells whether drivers should know of a member.
func Announced(m *peerpb.Member) bool { return m != nil && (m.State == Normal || m.State == Leaving) }

func stays(m *peerpb.Member) bool { return m != nil && (m.State == Normal || m.State == Joining) }

func staying(layout *peerpb.Layout) []*peerpb.Member {
	return slices.DeleteFunc(slices.Clone(layout.Members), func(m *peerpb.Member) bool { return !stays(m) })
}

// CheckFormat refuses a release that cannot read what the cluster writes.
func CheckFormat(layout *peerpb.Layout, supported uint32) error {
	if supported < layout.GetFormat() {
		return fmt.Errorf("the cluster writes format %d, and this release reads up to %d: run a newer Flotilla", layout.Format, supported)
	}
	return nil
}

// Admit makes a node a joining member. Under the name of a member that is out of reach, it replaces that one.
func Admit(layout *peerpb.Layout, newcomer *peerpb.Member, reachable func(string) bool) error {
	if Member(layout, newcomer.Id) != nil {
		return nil // the answer to its first request was lost
	}
	if err := CheckFormat(layout, newcomer.Format); err != nil {
		return err
	}
	newcomer.State, newcomer.Tokens = Joining, nil
	layout.Members = slices.DeleteFunc(layout.Members, func(m *peerpb.Member) bool { return m.Name == newcomer.Name && m.State == Left })
	namesake := slices.IndexFunc(layout.Members, func(m *peerpb.Member) bool { return m.Name == newcomer.Name && len(m.Tokens) > 0 })
	switch {
	case namesake < 0:
		chooseTokens(layout, newcomer)
	case reachable(layout.Members[namesake].Id):
		return ErrNameInUse
	default:
		replace(layout.Members[namesake], newcomer)
	}
	layout.Members = append(layout.Members, newcomer)
	return nil
}

func replace(old, successor *peerpb.Member) {
	successor.State, successor.Replaces, successor.Tokens, old.Tokens = Joining, old.Id, old.Tokens, nil
	if old.State != Expelled {
		old.State = Removing
	}
}

// Refresh enters what a running member says of itself. One that is back on its own folder, after a start on an empty
// one began to replace it, replaces that one in turn.
func Refresh(layout *peerpb.Layout, said *peerpb.Member, reachable func(string) bool) {
	member := Member(layout, said.Id)
	if member == nil {
		return
	}
	member.Name, member.CqlAddress, member.Format = said.Name, said.CqlAddress, said.Format
	for _, other := range layout.Members {
		if member.State == Removing && other.Replaces == member.Id && other.State == Joining && !reachable(other.Id) {
			replace(other, member)
		}
	}
}

// Retire starts to take a member out, in the state Leaving or Removing. force allows too few nodes to stay for
// three replicas. Nothing allows a range to be lost.
func Retire(layout *peerpb.Layout, member *peerpb.Member, state peerpb.MemberState, force bool, reachable func(string) bool) error {
	if member.State == state || member.State == Expelled || member.State == Left && state == Leaving {
		return nil
	}
	if stuck := count(Holdings(layout, member.Id), func(r *peerpb.Range) bool {
		return count(r.Replicas, reachable) <= len(r.Replicas)/2
	}); stuck > 0 {
		return fmt.Errorf("%d of its ranges have no majority, so they cannot move: "+
			"bring their nodes back or, if those are lost for good, see flotilla recover", stuck)
	}
	replicated := slices.ContainsFunc(layout.Ranges, func(r *peerpb.Range) bool { return len(r.Replicas) > 1 })
	others := without(IDs(staying(layout)), []string{member.Id})
	switch up := count(others, reachable); {
	case len(others) == 0:
		return errors.New("it is the cluster's last node, so its data has nowhere to go")
	case len(others) == MaxReplicas-1 && replicated && stays(member) && !force:
		return fmt.Errorf("%d nodes would stay, which keep one replica of each range instead of %d: "+
			"add a node first, or pass --force to accept that", len(others), MaxReplicas)
	case up < replicasAmong(len(others)):
		return fmt.Errorf("its replicas need %d other nodes that are up, and there are %d", replicasAmong(len(others)), up)
	}
	member.State = state
	return nil
}

// Holdings returns the groups in which a node has, or is to get, more than an observer's copy.
func Holdings(layout *peerpb.Layout, node string) []*peerpb.Range {
	return slices.DeleteFunc(Groups(layout), func(r *peerpb.Range) bool {
		return !Holds(r, node) || r.Id == MetadataID && !slices.Contains(r.Replicas, node) && !slices.Contains(r.Target, node)
	})
}

// Drop takes a member off the list.
func Drop(layout *peerpb.Layout, node string) {
	layout.Members = slices.DeleteFunc(layout.Members, func(m *peerpb.Member) bool { return m.Id == node })
}

// Advance moves on the members whose replicas have arrived or gone, and raises the format once all support it.
// It follows Place.
func Advance(layout *peerpb.Layout, health map[string]Health) {
	for _, member := range slices.Clone(layout.Members) {
		holdings := Holdings(layout, member.Id)
		awaited := func(r *peerpb.Range) bool { return !slices.Contains(r.Replicas, member.Id) }
		switch {
		case member.State == Joining:
			if health[member.Id] == Up && len(UncutTokens(layout)) == 0 && Holds(layout.Metadata, member.Id) &&
				Member(layout, member.Replaces) == nil && !slices.ContainsFunc(holdings, awaited) {
				member.State, member.Replaces = Normal, ""
			}
		case member.State == Normal || len(holdings) > 0:
		case member.State == Leaving:
			member.State, member.Tokens = Left, nil
		case member.State != Left || health[member.Id] == Dead: // one that has left drops itself, once its clients are gone
			Drop(layout, member.Id)
		}
	}
	layout.Format = max(layout.Format, CommonFormat(layout.Members))
}

// CommonFormat returns the newest format that all of the members support.
func CommonFormat(members []*peerpb.Member) uint32 {
	common := members[0].Format
	for _, member := range members {
		common = min(common, member.Format)
	}
	return common
}
