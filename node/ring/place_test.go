package ring

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"flotilla/api/peerpb"
)

// model is a cluster in which every split and every move succeeds at once, unless its node is out of reach.
type model struct {
	*peerpb.Layout
	t      *testing.T
	health map[string]Health
	joined int
	copied float64
}

func newModel(t *testing.T, datacenters ...string) *model {
	members := membersIn(datacenters...)
	for _, member := range members {
		member.Name = member.Id
	}
	m := &model{t: t, health: map[string]Health{}, Layout: &peerpb.Layout{
		Members: members, Ranges: Found(members), NextRangeId: 1000,
		Metadata: &peerpb.Range{Id: MetadataID, Replicas: IDs(members), Target: IDs(members)},
	}}
	m.settle()
	return m
}

func (m *model) reachable(node string) bool { return m.health[node] == Up }

func (m *model) join(name, datacenter string) *peerpb.Member {
	m.joined++
	member := &peerpb.Member{Id: fmt.Sprint("new", m.joined), Name: name, Datacenter: datacenter}
	if err := Admit(m.Layout, member, m.reachable); err != nil {
		m.t.Fatal(err)
	}
	return member
}

func (m *model) leave(member *peerpb.Member) {
	if err := Retire(m.Layout, member, Leaving, false, m.reachable); err != nil {
		m.t.Fatal(err)
	}
	m.settle()
	if member.State != Left {
		m.t.Fatalf("%v has not left", member)
	}
	Drop(m.Layout, member.Id)
	m.settle()
}

func (m *model) settle() {
	for range 100 {
		before := proto.CloneOf(m.Layout)
		Place(m.Layout, m.health)
		Advance(m.Layout, m.health)
		for _, r := range Groups(m.Layout) {
			m.move(r)
		}
		for _, t := range UncutTokens(m.Layout) {
			r := m.Ranges[New(m.Ranges).Find(t)]
			split(m.Layout, r, &peerpb.ChildRange{Id: m.NextRangeId, Start: int64(t), End: r.End})
			m.NextRangeId++
			break // one at a time, so that plans are made between splits too
		}
		if proto.Equal(before, m.Layout) {
			return
		}
	}
	m.t.Fatal("the plan keeps changing")
}

func (m *model) move(r *peerpb.Range) {
	for count(r.Replicas, m.reachable) > len(r.Replicas)/2 {
		leader := Leader{ID: r.Replicas[slices.IndexFunc(r.Replicas, m.reachable)], KeepsUp: m.reachable}
		if r.Id == MetadataID {
			leader.Observers = IDs(m.Members)
		}
		action, node := NextStep(r, leader)
		if action == Wait {
			return
		}
		r.Replicas, r.Learners = without(r.Replicas, []string{node}), without(r.Learners, []string{node})
		switch action {
		case AddLearner, Demote:
			r.Learners = append(r.Learners, node)
			m.copied += Share(r)
		case Promote:
			r.Replicas = append(r.Replicas, node)
		case HandOver:
			r.Replicas = slices.Insert(r.Replicas, 0, node)
		}
		if count(r.Replicas, m.reachable) <= len(r.Replicas)/2 {
			m.t.Fatalf("to %v %s cost %v its majority", action, node, r)
		}
	}
}

// unevenness returns how far any node is from an even part of the data, of the ring that is led, and of the leaders.
func (m *model) unevenness() (worst [3]float64) {
	nodes := float64(len(m.Members))
	for _, member := range m.Members {
		var parts [3]float64
		for _, r := range m.Ranges {
			parts[0] += weigh(Share(r)/float64(len(r.Replicas)), slices.Contains(r.Replicas, member.Id))
			parts[1] += weigh(Share(r), r.Target[0] == member.Id)
			parts[2] += weigh(1/float64(len(m.Ranges)), r.Target[0] == member.Id)
		}
		for i, part := range parts {
			worst[i] = max(worst[i], math.Abs(part*nodes-1))
		}
	}
	return worst
}

func (m *model) mustBeEven() {
	m.t.Helper()
	worst, perNode := m.unevenness(), float64(len(m.Ranges))/float64(len(m.Members))
	if worst[0] > 0.15 || worst[1] > 0.2 || worst[2] > max(0.2, 0.999/perNode) {
		m.t.Errorf("%d nodes and %d ranges are uneven by %.2f", len(m.Members), len(m.Ranges), worst)
	}
	for _, r := range m.Ranges {
		if !Settled(r) || len(r.Replicas) != replicasAmong(len(m.Members)) {
			m.t.Errorf("%d nodes: %v", len(m.Members), r)
		}
	}
	if i := slices.IndexFunc(m.Members, func(m *peerpb.Member) bool { return m.State != Normal }); i >= 0 {
		m.t.Errorf("%v is not normal", m.Members[i])
	}
}

func TestGrowingAndShrinkingStaysEven(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := newModel(t, slices.Repeat([]string{"a"}, 1+2*random.IntN(2))...)
		for _, size := range []int{3, 6, 3, 6, 4} {
			for len(m.Members) < size {
				if m.join(fmt.Sprint(m.joined), "a"); random.IntN(2) == 0 {
					m.settle()
				}
			}
			for m.settle(); len(m.Members) > size; {
				m.leave(m.Members[random.IntN(len(m.Members))])
			}
			m.mustBeEven()
		}
	}
}

func TestANewcomerCostsLittleMoreThanItsShare(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	for nodes := 4; nodes <= 12; nodes++ {
		m.copied = 0
		m.join(fmt.Sprint(nodes), "a")
		m.settle()
		if share := MaxReplicas / float64(nodes); m.copied > 1.5*share || m.unevenness()[0] > 0.2 {
			t.Errorf("node %d: %.2f of the ring was copied for a share of %.2f, leaving %.2f", nodes, m.copied, share, m.unevenness())
		}
	}
}

func TestNoGroupHasItsMajorityInOneOfThreeDatacenters(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	for i, datacenter := range []string{"b", "c", "a", "b"} {
		m.join(fmt.Sprint(i), datacenter)
		if m.settle(); i == 0 {
			continue
		}
		for _, r := range Groups(m.Layout) {
			inA := func(node string) bool { return Member(m.Layout, node).Datacenter == "a" }
			if held := count(r.Replicas, inA); held > len(r.Replicas)/2 {
				t.Fatalf("%d nodes: %v", len(m.Members), r)
			}
		}
	}
}

func TestOnlyADeadNodesReplicasAreRebuilt(t *testing.T) {
	m := newModel(t, "a", "a", "a", "a")
	m.health["a0"] = Down
	if m.settle(); m.copied > 0 {
		t.Errorf("%.2f of the ring was copied for a node that is only down", m.copied)
	}
	m.health["a0"] = Dead
	if m.settle(); len(Holdings(m.Layout, "a0")) > 0 || Member(m.Layout, "a0") == nil {
		t.Errorf("the dead node holds %v", Holdings(m.Layout, "a0"))
	}
	clear(m.health)
	m.settle()
	m.mustBeEven()
}

func TestANewIDUnderADeadNameReplacesIt(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	if err := Admit(m.Layout, &peerpb.Member{Id: "twin", Name: "a1"}, m.reachable); !errors.Is(err, ErrNameInUse) {
		t.Errorf("a living member's name: %v", err)
	}
	tokens := m.Members[1].Tokens
	m.health["a1"] = Down
	successor := m.join("a1", "a")
	m.settle()
	if m.mustBeEven(); len(m.Members) != 3 || len(m.Ranges) != 12 || !slices.Equal(successor.Tokens, tokens) {
		t.Errorf("%v", m.Layout)
	}
}

func TestAMemberBackOnItsOwnFolderStays(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	m.health["a1"] = Down
	mistake := m.join("a1", "a")
	m.health = map[string]Health{mistake.Id: Down}
	Refresh(m.Layout, &peerpb.Member{Id: "a1", Name: "a1"}, m.reachable)
	m.settle()
	if m.mustBeEven(); !slices.Equal(IDs(m.Members), []string{"a0", "a1", "a2"}) {
		t.Errorf("%v", m.Members)
	}
}

func TestRetireRefusesToLoseAnything(t *testing.T) {
	for want, test := range map[string]struct {
		nodes int
		down  []string
	}{
		"last node":          {1, nil},
		"pass --force":       {3, nil},
		"and there are 2":    {4, []string{"a1"}},
		"have no majority":   {5, []string{"a1", "a2"}},
		"1 other nodes that": {2, []string{"a1"}},
	} {
		m := newModel(t, slices.Repeat([]string{"a"}, test.nodes)...)
		for _, node := range test.down {
			m.health[node] = Down
		}
		if err := Retire(m.Layout, m.Members[0], Leaving, false, m.reachable); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", test, err, want)
		}
	}
}

func TestAFormatIsUsedOnlyOnceEveryMemberSupportsIt(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	for _, member := range m.Members {
		if m.Format != 0 {
			t.Fatalf("format %d before %s supports it", m.Format, member.Id)
		}
		Refresh(m.Layout, &peerpb.Member{Id: member.Id, Name: member.Name, Format: 2}, m.reachable)
		m.settle()
	}
	if err := Admit(m.Layout, &peerpb.Member{Id: "old", Name: "old", Format: 1}, m.reachable); m.Format != 2 || err == nil {
		t.Errorf("format %d, and an older release was told %v", m.Format, err)
	}
}

func TestAStaleLeaderPublishesNothing(t *testing.T) {
	m := newModel(t, "a", "a", "a")
	r := m.Ranges[0]
	for _, said := range []struct {
		term, index uint64
		taken       bool
	}{{5, 10, true}, {5, 9, false}, {4, 11, false}, {Leap, 3, true}} {
		replicas := []string{fmt.Sprint(said)}
		Publish(m.Layout, &peerpb.Range{Id: r.Id, Replicas: replicas, Term: said.term, ConfigurationIndex: said.index}, nil)
		if slices.Equal(r.Replicas, replicas) != said.taken {
			t.Errorf("after %+v: %v", said, r)
		}
	}
}
