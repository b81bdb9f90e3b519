package raftgroup

import (
	"context"
	"errors"
	"testing"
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
