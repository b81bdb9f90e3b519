// Package faults does harm to a cluster of three to five nodes, in an order that follows from a seed, and undoes it again.
package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"flotilla/tests/jepsen/history"
)

// Nodes found the cluster, serve the clients and suffer most faults. Spares come and go, and follow them in the list.
const Nodes, Spares = 3, 2

var everyNode = []int{0, 1, 2}

// A resource is what two faults cannot control at once. Bits below oneProcess stand for the nodes' processes.
type resource uint

const (
	allProcesses resource = 1<<Nodes - 1
	oneProcess   resource = 1 << (iota + Nodes) // the victim's
	cuts
	delays
	losses
	clocks
	diskSpace
	spares
)

// Kind is one sort of fault.
type Kind struct {
	Name  string
	needs resource
	// damages marks a kind that destroys synced data. Only one node in a run suffers those, as damage may lie
	// unnoticed, and no database survives it on a majority.
	damages bool
	// strike returns when the fault is healed.
	strike func(*strike)
}

// Kinds lists every fault. Each node leads some of the ranges, so every victim is a leader.
var Kinds = []Kind{
	{Name: "kill", needs: oneProcess | delays, strike: func(s *strike) { s.kill(s.victims()) }},
	{Name: "kill-all", needs: allProcesses | delays, strike: func(s *strike) { s.kill(everyNode) }},
	{Name: "pause", needs: oneProcess, strike: (*strike).pause},
	{Name: "pause-then-isolate", needs: oneProcess | cuts, strike: (*strike).pauseThenIsolate},
	{Name: "isolate", needs: cuts, strike: (*strike).isolate},
	{Name: "one-way", needs: cuts, strike: (*strike).oneWay},
	{Name: "bridge", needs: cuts, strike: (*strike).bridge},
	{Name: "flapping", needs: cuts, strike: (*strike).flap},
	{Name: "delay", needs: delays, strike: (*strike).delay},
	{Name: "loss", needs: losses, strike: (*strike).lose},
	{Name: "clock-jump", needs: clocks, strike: (*strike).jumpClocks},
	{Name: "power-loss", needs: oneProcess, strike: func(s *strike) { s.losePower(s.victims()) }},
	{Name: "power-loss-all", needs: allProcesses, strike: func(s *strike) { s.losePower(everyNode) }},
	{Name: "full-disk", needs: diskSpace, strike: (*strike).fillDisk},
	{Name: "flipped-byte", needs: oneProcess, damages: true, strike: func(s *strike) { s.damage(s.flipByte) }},
	{Name: "truncated-file", needs: oneProcess, damages: true, strike: func(s *strike) { s.damage(s.truncate) }},
	{Name: "crash-in-flush", needs: oneProcess, strike: (*strike).crashInFlush},
	{Name: "wipe", needs: oneProcess, damages: true, strike: (*strike).wipe},
	{Name: "split", strike: (*strike).split},
	{Name: "join", needs: spares, strike: (*strike).join},
	{Name: "move", needs: spares, strike: (*strike).move},
	{Name: "decommission", needs: spares, strike: (*strike).decommission},
	{Name: "removenode", needs: spares, strike: (*strike).removeNode},
	// The other two nodes must be able to write while the victim is away.
	{Name: "crash-in-snapshot", needs: allProcesses | cuts | delays | losses | diskSpace, strike: (*strike).crashInSnapshot},
}

// Planned is one fault of an episode.
type Planned struct {
	Kind   *Kind
	Victim int
	// After is its start within the episode.
	After, Lasts time.Duration
	// Seed decides the rest.
	Seed uint64
}

func (p Planned) needs() resource {
	if p.Kind.needs&oneProcess != 0 {
		return p.Kind.needs&^oneProcess | 1<<p.Victim
	}
	return p.Kind.needs
}

// Planner deals faults like cards, so that each kind comes once before any comes twice.
type Planner struct {
	rand        *rand.Rand
	kinds, deck []*Kind
	fragile     int // the node that suffers damage
}

// NewPlanner plans faults of the named kinds, or of all if none is named.
func NewPlanner(seed uint64, names []string) (*Planner, error) {
	p := &Planner{rand: rand.New(rand.NewPCG(seed, 0))}
	p.fragile = p.rand.IntN(Nodes)
	for i := range Kinds {
		if len(names) == 0 || slices.Contains(names, Kinds[i].Name) {
			p.kinds = append(p.kinds, &Kinds[i])
		}
	}
	if len(p.kinds) < len(names) {
		return nil, fmt.Errorf("some of %q are not kinds of fault", names)
	}
	return p, nil
}

// Next returns an episode: one fault, or up to three that overlap.
func (p *Planner) Next() (episode []Planned) {
	if len(p.deck) == 0 {
		p.deck = slices.Clone(p.kinds)
		p.rand.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
	}
	var taken resource
	wanted := 1 + p.rand.IntN(3)
	p.deck = slices.DeleteFunc(p.deck, func(kind *Kind) bool {
		// Most faults outlast the second in which a silent leader is given up.
		fault := Planned{Kind: kind, Victim: p.rand.IntN(Nodes), Lasts: between(p.rand, 800, 3200), Seed: p.rand.Uint64()}
		if kind.damages {
			fault.Victim = p.fragile
		}
		if len(episode) == wanted || taken&fault.needs() != 0 {
			return false
		}
		if len(episode) > 0 {
			fault.After = between(p.rand, 0, 800)
		}
		episode, taken = append(episode, fault), taken|fault.needs()
		return true
	})
	return episode
}

// Calm returns the time to leave before the next episode, and whether it counts from when the nodes serve again.
// If not, the episode may find them still recovering.
func (p *Planner) Calm() (calm time.Duration, recovered bool) {
	return between(p.rand, 300, 2000), p.rand.IntN(4) > 0
}

func between(r *rand.Rand, fromMillis, toMillis int) time.Duration {
	return time.Duration(fromMillis+r.IntN(toMillis-fromMillis)) * time.Millisecond
}

// Inflict runs an episode, records its faults, and returns when all are healed.
func (c *Cluster) Inflict(episode []Planned, recorder *history.Recorder) {
	var striking sync.WaitGroup
	for _, planned := range episode {
		striking.Go(func() {
			time.Sleep(planned.After)
			s := &strike{Planned: planned, cluster: c, rand: rand.New(rand.NewPCG(planned.Seed, 0))}
			s.record = history.Fault{Kind: planned.Kind.Name, Start: recorder.Now()}
			planned.Kind.strike(s)
			s.record.End = recorder.Now()
			recorder.AddFault(s.record)
		})
	}
	striking.Wait()
}

// strike is one fault under way.
type strike struct {
	Planned
	cluster *Cluster
	rand    *rand.Rand
	record  history.Fault
}

func (s *strike) describe(format string, args ...any) { s.record.Detail = fmt.Sprintf(format, args...) }

func (s *strike) victims() []int { return []int{s.Victim} }

func (s *strike) others() []int { return []int{(s.Victim + 1) % Nodes, (s.Victim + 2) % Nodes} }

// rest returns all but the victim, the spares too.
func (s *strike) rest() []int { return append(s.others(), spareNodes...) }

// some returns the victim, or now and then the two others.
func (s *strike) some() []int { return pick(s, s.victims(), s.victims(), s.others()) }

func pick[T any](s *strike, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

// named numbers nodes from 1, as their addresses do.
func named(nodes []int) string {
	numbers := make([]int, len(nodes))
	for i, node := range nodes {
		numbers[i] = node + 1
	}
	return fmt.Sprint("nodes ", numbers)
}
