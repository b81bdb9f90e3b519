package ring

import (
	"slices"

	"flotilla/api/peerpb"
)

// With more, single changes even out the leaders well enough, and trying pairs would take quadratic time.
const fewRangesPerNode = 32

// leading is what one node is preferred to lead, with 1 for an even part.
type leading struct{ share, count float64 }

func (l *leading) cost() float64 { return l.share*l.share + l.count*l.count }

// elector evens out the preferred leaders, both by share of the ring and by number of ranges.
type elector struct {
	*placer
	leads map[string]*leading
}

// chooseLeaders puts each range's preferred leader first in its target.
func (p *placer) chooseLeaders() {
	e := elector{p, map[string]*leading{}}
	for _, r := range p.layout.Ranges {
		for _, node := range r.Target {
			e.leads[node] = new(leading)
		}
	}
	for _, r := range p.layout.Ranges {
		e.count(r, 1)
	}
	for depth := 0; depth == 0 || depth == 1 && len(p.layout.Ranges) <= fewRangesPerNode*p.usable; depth++ {
		for changed := true; changed; {
			changed = false
			for _, r := range p.layout.Ranges {
				changed = e.improve(r, 0, depth) || changed
			}
		}
	}
}

// improve changes a range's leader if that brings the change in cost so far below zero. With depth, the new leader
// may pass on a range in turn: two changes can even out shares where one would upset the numbers.
func (e elector) improve(r *peerpb.Range, soFar float64, depth int) bool {
	for slot := 1; slot < len(r.Target); slot++ {
		if !e.isUsable(r.Target[slot]) {
			continue
		}
		total := soFar + e.swap(r, slot)
		if total < -negligible {
			return true
		}
		passOn := func(next *peerpb.Range) bool {
			return next != r && next.Target[0] == r.Target[0] && e.improve(next, total, depth-1)
		}
		if depth > 0 && slices.ContainsFunc(e.layout.Ranges, passOn) {
			return true
		}
		e.swap(r, slot)
	}
	return false
}

// swap exchanges the leader with another replica, and returns the change in cost.
func (e elector) swap(r *peerpb.Range, slot int) float64 {
	change := e.count(r, -1)
	r.Target[0], r.Target[slot] = r.Target[slot], r.Target[0]
	return change + e.count(r, 1)
}

// count adds a range to what its leader leads, or takes it away, and returns the change in cost.
func (e elector) count(r *peerpb.Range, sign float64) float64 {
	node, nodes := r.Target[0], float64(e.usable)
	leads, walk := e.leads[node], e.walks[r.Id]
	before := leads.cost()
	leads.share += sign * Share(r) * nodes
	leads.count += sign * nodes / float64(len(e.layout.Ranges))
	preference := weigh(costOffWalk, len(walk) == 0 || walk[0] != node) + weigh(costOfCopy, e.before[r.Id][0] != node)
	return leads.cost() - before + sign*(weigh(costSameRack, !e.isUsable(node))+Share(r)*nodes*preference/2)
}
