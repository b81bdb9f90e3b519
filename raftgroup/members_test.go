package raftgroup

import (
	"context"
	"errors"
	"testing"

	"flotilla/api/raftpb"
)

// The library would refuse d its vote and its pre-vote, and leave two voters of three with no leader.
func TestVoterThatMissedAPromotionElectsTheNewcomer(t *testing.T) {
	t.Parallel()
	all := newCluster(t, nil, "a", "b", "c", "d")
	all.found(1, GroupConfig{Voters: abc, Preferred: "a"})
	a, b, c, d := leaderAmong(all.nodes["a"]), all.nodes["b"], all.nodes["c"], all.nodes["d"]
	c.agreesWith(a)
	c.stop()
	d.run(1, GroupConfig{})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	a.must(errors.Join(a.group(1).AddNonvoter(ctx, "d"), a.group(1).Promote(ctx, "d"), a.group(1).Remove(ctx, "b")))
	a.write("moved")
	a.stop()
	b.stop()
	c.start()
	leaderAmong(d).write("elected")
	c.agreesWith(d)
}

func TestANodeThatIsAddedAgainMustCatchUpAgain(t *testing.T) {
	a, _, c := trio(t, nil)
	leader := a.group(1)
	a.eventually("c keeps up", func() bool { return leader.KeepsUp("c") })
	a.must(errors.Join(c.group(1).Destroy(), leader.Remove(t.Context(), "c")))
	for range 2 { // c's last beat arrives before these replies
		a.host.watch("c").ask(t.Context(), leader.request(raftpb.Kind_KIND_CONFIRM, 1))
	}
	a.must(leader.AddNonvoter(t.Context(), "c"))
	if leader.KeepsUp("c") {
		t.Fatal("a node with no replica could be promoted")
	}
}

func TestReviveKeepsTheSurvivorsLogThroughARestart(t *testing.T) {
	a, b, c := trio(t, nil)
	a.write("kept")
	c.agreesWith(a)
	a.stop()
	b.stop()
	if err := c.group(1).Revive(1); err == nil {
		t.Fatal("the group was revived in a term that it had used")
	}
	c.must(c.group(1).Revive(1000))
	c.configs[1] = GroupConfig{Voters: abc}
	c.stop()
	c.start()
	leaderAmong(c).write("later")
	if got := c.machines[1].commands(); len(got) != 2 || len(c.group(1).Configuration().Voters) != 1 {
		t.Fatalf("%+v holds %q", c.group(1).Configuration(), got)
	}
}

// Of four voters the successor needs three. With d down and c rebuilding, a hand-over would leave no leader.
func TestNoHandOverThatTooFewVotersCouldComplete(t *testing.T) {
	t.Parallel()
	voters := []NodeID{"a", "b", "c", "d"}
	all := newCluster(t, nil, voters...)
	all.found(1, GroupConfig{Voters: voters, Preferred: "a"})
	a, b, c := leaderAmong(all.nodes["a"]), all.nodes["b"], all.nodes["c"]
	leader, rebuilding := a.group(1), c.group(1)
	a.eventually("b and c keep up", func() bool { return leader.KeepsUp("b") && leader.KeepsUp("c") })
	for _, n := range all.nodes {
		n.group(1).SetPreferred("")
	}
	all.nodes["d"].stop()
	c.must(rebuilding.votes.update(func(state *raftpb.ReplicaState) { state.Rebuilding = true }))
	a.eventually("a knows of both", func() bool {
		rebuilding.caughtUp.Store(false)
		return !leader.KeepsUp("c") && !a.host.Reachable("d")
	})
	expectError(t, leader.TransferLeadership(t.Context(), "b"), ErrLagging)
	a.write("a still leads")

	rebuilding.finishCatchUp()
	a.eventually("b leads", func() bool { return leader.TransferLeadership(t.Context(), "b") == nil || b.leads(1) })
}
