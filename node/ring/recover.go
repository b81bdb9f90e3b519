package ring

import (
	"cmp"
	"maps"
	"slices"

	"flotilla/api/peerpb"
)

// Survivors has what is left on each node that answers, by node id.
type Survivors map[string]*peerpb.RemainsResponse

// Rescue is the plan for one group that has lost its majority.
type Rescue struct {
	Group uint64
	// Node has the latest replica. It is "" if there is none.
	Node string
	// Term is above any that the group can have reached.
	Term uint64
}

// Leap is how far a recovery skips terms and layout versions ahead, past any that the lost nodes can have used.
const Leap = 1 << 20

// Layout returns the latest layout that any survivor has.
func (s Survivors) Layout() *peerpb.Layout {
	return slices.MaxFunc(slices.Collect(maps.Values(s)), func(a, b *peerpb.RemainsResponse) int {
		return cmp.Compare(a.Layout.Version, b.Layout.Version)
	}).Layout
}

// Rescues returns a plan for each group that can elect no leader among the survivors, the metadata group first.
func (s Survivors) Rescues() (rescues []Rescue) {
	for _, r := range Groups(s.Layout()) {
		rescue, led := Rescue{Group: r.Id}, false
		var latest *peerpb.Remnant
		for _, node := range slices.Sorted(maps.Keys(s)) {
			// A replica that has left the group may be of any age, and its node is about to remove it.
			remnant := s[node].Groups[r.Id]
			if remnant == nil || !Holds(r, node) {
				continue
			}
			led, rescue.Term = led || remnant.Leads, max(rescue.Term, remnant.Term+Leap, r.Term+Leap)
			if cmp.Or(cmp.Compare(remnant.LastTerm, latest.GetLastTerm()), cmp.Compare(remnant.LastIndex, latest.GetLastIndex())) > 0 {
				latest, rescue.Node = remnant, node
			}
		}
		votes := func(node string) bool {
			remnant := s[node].GetGroups()[r.Id]
			return remnant != nil && !remnant.Rebuilding
		}
		if voters := latest.GetVoters(); !led && count(voters, votes) <= len(voters)/2 {
			rescues = append(rescues, rescue)
		}
	}
	return rescues
}

// Expel shuts members out for good. They hear of it from any survivor that they greet, as no version of theirs is later.
func Expel(layout *peerpb.Layout, lost []string) {
	for _, member := range layout.Members {
		if slices.Contains(lost, member.Id) && member.State != Expelled {
			member.State = Expelled
			layout.Version += Leap
		}
	}
}
