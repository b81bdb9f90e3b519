package ring

import (
	"slices"

	"flotilla/api/peerpb"
)

// Action is what a group's leader does next, on the way to the group's target.
type Action uint8

// The actions. Each is about one node.
const (
	Wait Action = iota
	AddLearner
	Promote
	Demote
	Remove
	HandOver
)

func (a Action) String() string {
	return [...]string{"wait", "add as a learner", "promote", "demote", "remove", "hand leadership to"}[a]
}

// Leader is what a group's leader knows as it takes a step.
type Leader struct {
	ID string
	// Observers are nodes that stay in the group as learners unless they are to vote.
	Observers []string
	KeepsUp   func(node string) bool
}

// NextStep returns the one change that brings a group nearer to its target.
//  1. No voter changes until every newcomer has caught up, so one voter becomes three without resting at two.
//  2. Newcomers are promoted before any voter goes, so a crash between two steps never leaves fewer voters.
//  3. A voter goes only if a majority of the rest keeps up.
func NextStep(r *peerpb.Range, leader Leader) (Action, string) {
	wanted := slices.Concat(r.Target, leader.Observers)
	if unwanted := without(r.Learners, wanted); len(unwanted) > 0 {
		return Remove, unwanted[0]
	}
	if absent := without(without(wanted, r.Replicas), r.Learners); len(absent) > 0 {
		return AddLearner, absent[0]
	}
	incoming, outgoing := without(r.Target, r.Replicas), without(r.Replicas, r.Target)
	if count(incoming, leader.KeepsUp) < len(incoming) {
		return Wait, ""
	}
	if len(incoming) > 0 {
		return Promote, incoming[0]
	}
	for _, node := range outgoing {
		rest := without(r.Replicas, []string{node})
		if node == leader.ID || count(rest, leader.KeepsUp) <= len(rest)/2 {
			continue
		}
		if slices.Contains(leader.Observers, node) {
			return Demote, node
		}
		return Remove, node
	}
	if successor := slices.IndexFunc(r.Target, leader.KeepsUp); successor >= 0 && slices.Contains(outgoing, leader.ID) {
		return HandOver, r.Target[successor]
	}
	return Wait, ""
}

func without(nodes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(others, node) })
}

func count[T any](items []T, counts func(T) bool) (total int) {
	for _, item := range items {
		if counts(item) {
			total++
		}
	}
	return total
}
