package ring

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"flotilla/api/peerpb"
	"flotilla/api/token"
)

// Health is how long a member has been out of reach.
type Health uint8

// The zero value is Up.
const (
	Up   Health = iota
	Down        // it gets no new replicas, and keeps those that it has
	Dead        // its replicas are rebuilt on others
)

// What a replica's place costs, in order of precedence. A move is made only if it lowers the sum, so planning ends, and
// a plan is not planned again. Unevenness costs up to about 2 for each unit of share, and the last two are in that unit.
const (
	costUnusable       = 1e9 // on a node that cannot receive it
	costUnwanted       = 1e6 // on a node that is dead or leaving
	costSameDatacenter = 1e4
	costSameRack       = 1e2
	gainOfDownVoter    = 10   // it will probably be back before a copy could be made
	costOffWalk        = 0.07 // drivers would not look for it there
	costOfCopy         = 0.03

	// Gains below this are rounding.
	negligible = 1e-9
	// More voters would slow every change to the metadata, and two losses are more than a range survives.
	maxMetadataVoters = 5
)

// placer chooses the targets of a layout's groups.
type placer struct {
	layout  *peerpb.Layout
	health  map[string]Health
	staying []*peerpb.Member
	members map[string]*peerpb.Member
	usable  int                 // members that are staying and up
	load    map[string]float64  // share of the ring, by target
	walks   map[uint64][]string // by range
	before  map[uint64][]string // the targets as they were
}

// Place sets the target of every group: off the nodes that are dead or leaving, over datacenters and racks, evenly
// by share of the ring, and else as drivers expect. It starts from the targets as they are, and moves little.
func Place(layout *peerpb.Layout, health map[string]Health) {
	future := afterSplits(layout)
	newPlacer(future, health).balance()
	p := newPlacer(layout, health)
	layout.Metadata.Target = future.Metadata.Target
	ring, splitting := New(future.Ranges), len(future.Ranges) > len(layout.Ranges)
	joining := func(node string) bool { return p.members[node].GetState() == Joining }
	for _, r := range layout.Ranges {
		// A range cannot split while it moves, and its halves may belong on different nodes. So it waits, but for repairs.
		// Meanwhile the others move only to newcomers, as the rest of the plan may still change.
		planned := future.Ranges[ring.Find(token.Token(r.End))]
		if !splitting || planned.Start == r.Start && count(planned.Target, joining) > count(r.Target, joining) {
			r.Target = planned.Target
			continue
		}
		p.resize(r, min(replicasAmong(len(p.staying)), len(r.Target)))
		for p.improve(r, costUnwanted/2, false) {
		}
	}
}

// afterSplits returns a copy of the layout in which a range ends at every token.
func afterSplits(layout *peerpb.Layout) *peerpb.Layout {
	future := proto.CloneOf(layout)
	for i, t := range UncutTokens(layout) {
		r := future.Ranges[New(future.Ranges).Find(t)]
		split(future, r, &peerpb.ChildRange{Id: future.NextRangeId + uint64(i), Start: r.Start, End: int64(t)})
	}
	return future
}

func (p *placer) balance() {
	p.resize(p.layout.Metadata, metadataVoters(p.staying))
	for p.improve(p.layout.Metadata, negligible, false) {
	}
	for _, r := range p.layout.Ranges {
		p.resize(r, replicasAmong(len(p.staying)))
	}
	// Moves that drivers expect come first, or a newcomer would fill up with whatever comes first on the ring.
	for _, onlyToWalk := range []bool{true, false} {
		for moved := true; moved; {
			moved = false
			for _, r := range p.layout.Ranges {
				moved = p.improve(r, negligible, onlyToWalk) || moved
			}
		}
	}
	p.chooseLeaders()
}

// metadataVoters returns an odd number. Three that outlive any datacenter are better than five that do not.
func metadataVoters(members []*peerpb.Member) int {
	inDatacenter, spread := map[string]int{}, 0
	for _, member := range members {
		if inDatacenter[member.Datacenter]++; inDatacenter[member.Datacenter] <= maxMetadataVoters/2 {
			spread++
		}
	}
	if len(members) < maxMetadataVoters || len(inDatacenter) >= MaxReplicas && spread < maxMetadataVoters {
		return replicasAmong(len(members))
	}
	return maxMetadataVoters
}

func newPlacer(layout *peerpb.Layout, health map[string]Health) *placer {
	p := &placer{
		layout: layout, health: health, staying: staying(layout), members: map[string]*peerpb.Member{},
		load: map[string]float64{}, walks: map[uint64][]string{}, before: map[uint64][]string{},
	}
	for _, member := range layout.Members {
		if p.members[member.Id] = member; p.isUsable(member.Id) {
			p.usable++
		}
	}
	tokens := claims(p.staying)
	for _, r := range Groups(layout) {
		p.before[r.Id], r.Target = r.Target, slices.Clone(r.Target)
		p.walks[r.Id] = walk(ringOrder(tokens, r.End))
		for _, node := range r.Target {
			p.load[node] += Share(r)
		}
	}
	return p
}

func (p *placer) isUsable(node string) bool { return stays(p.members[node]) && p.health[node] == Up }

// resize adds the cheapest places or drops the dearest. A group grows only by two voters at once.
func (p *placer) resize(r *peerpb.Range, size int) {
	for size > p.usable && size-2 >= len(r.Replicas) {
		size -= 2
	}
	for len(r.Target) < size {
		r.Target = append(r.Target, "")
		node, _ := p.cheapest(r, len(r.Target)-1, false)
		r.Target[len(r.Target)-1] = node
		p.load[node] += Share(r)
	}
	for len(r.Target) > max(size, 1) {
		dearest, most := 0, -costUnusable
		for slot, node := range r.Target {
			cost := p.cost(r, slot, node)
			if !p.isUsable(node) {
				cost += costUnwanted / 2
			}
			if cost >= most {
				dearest, most = slot, cost
			}
		}
		p.load[r.Target[dearest]] -= Share(r)
		r.Target = slices.Delete(r.Target, dearest, dearest+1)
	}
}

// improve makes a group's best move, if that gains enough.
func (p *placer) improve(r *peerpb.Range, leastGain float64, onlyToWalk bool) bool {
	best, to := -1, ""
	for slot, from := range r.Target {
		if onlyToWalk && slices.Contains(p.walks[r.Id], from) {
			continue
		}
		node, cost := p.cheapest(r, slot, onlyToWalk)
		if gain := p.cost(r, slot, from) - cost; node != "" && cost < costUnusable/2 && gain > leastGain {
			best, to, leastGain = slot, node, gain
		}
	}
	if best < 0 {
		return false
	}
	p.load[r.Target[best]] -= Share(r)
	p.load[to] += Share(r)
	r.Target[best] = to
	return true
}

// cheapest returns the best node for a slot among those that the target lacks, or "".
func (p *placer) cheapest(r *peerpb.Range, slot int, onlyToWalk bool) (best string, least float64) {
	for _, member := range p.layout.Members {
		if slices.Contains(r.Target, member.Id) || onlyToWalk && !slices.Contains(p.walks[r.Id], member.Id) {
			continue
		}
		if cost := p.cost(r, slot, member.Id); best == "" || cost < least {
			best, least = member.Id, cost
		}
	}
	return best, least
}

// cost is what a node would add to the sum by taking a slot of a group's target.
func (p *placer) cost(r *peerpb.Range, slot int, node string) (cost float64) {
	member := p.members[node]
	switch {
	case p.isUsable(node):
	case !slices.Contains(r.Replicas, node):
		return costUnusable
	case !stays(member) || p.health[node] == Dead:
		cost = costUnwanted
	default:
		cost = -gainOfDownVoter
	}
	for i, id := range r.Target {
		if other := p.members[id]; i != slot && other.GetDatacenter() == member.GetDatacenter() {
			cost += costSameDatacenter + weigh(costSameRack, other.GetRack() == member.GetRack())
		}
	}
	// The sum holds the square of each node's load, over the mean load.
	share, mean := Share(r), float64(replicasAmong(len(p.staying)))/float64(max(p.usable, 1))
	others := p.load[node] - weigh(share, r.Target[slot] == node)
	return cost + share*((2*others+share)/mean+
		weigh(costOffWalk, !slices.Contains(p.walks[r.Id], node))+weigh(costOfCopy, !slices.Contains(p.before[r.Id], node)))
}

func weigh(weight float64, applies bool) float64 {
	if applies {
		return weight
	}
	return 0
}
