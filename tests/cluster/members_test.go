package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

// awaitEven waits until the cluster has that many nodes, all normal, each within a fifth of an even part of the data
// and of the leaders.
func awaitEven(t *testing.T, asked *harness.Node, nodes int) {
	t.Helper()
	var worst [2]float64
	harness.Eventually(t, func() error {
		status, ranges := statusOf(asked), new(pb.RangesResponse)
		asked.JSON(ranges, "ranges")
		parts, total := map[string][2]float64{}, [2]float64{}
		for _, r := range ranges.Ranges {
			if len(r.Replicas) != 3 {
				return fmt.Errorf("range %d has %d replicas", r.Id, len(r.Replicas))
			}
			for _, replica := range r.Replicas {
				part := parts[replica.HostId]
				if part[0] += float64(r.DataBytes); replica.HostId == r.Leader {
					part[1]++
				}
				parts[replica.HostId], total[0] = part, total[0]+float64(r.DataBytes)
			}
			total[1]++
		}
		worst = [2]float64{}
		for _, node := range status.Nodes {
			for i, part := range parts[node.HostId] {
				worst[i] = max(worst[i], math.Abs(part/total[i]*float64(nodes)-1))
			}
		}
		abnormal := func(node *pb.NodeStatus) bool { return !node.Up || node.State != pb.NodeState_NODE_STATE_UNSPECIFIED }
		if len(status.Nodes) != nodes || slices.ContainsFunc(status.Nodes, abnormal) || !(max(worst[0], worst[1]) <= 0.2) {
			return fmt.Errorf("uneven by %.2f: %v", worst, status)
		}
		return nil
	})
	t.Logf("%d nodes: data within %.0f%% of even, leaders within %.0f%%", nodes, 100*worst[0], 100*worst[1])
}

// awaitDriver waits until a driver has learned, from events and system.peers, of just these nodes.
func awaitDriver(t *testing.T, session *gocql.Session, nodes []*harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		var known []string
		for _, host := range session.GetHosts() {
			known = append(known, host.ConnectAddress().String())
		}
		if len(known) != len(nodes) || slices.ContainsFunc(nodes, func(n *harness.Node) bool { return !slices.Contains(known, n.Address) }) {
			return fmt.Errorf("the driver knows %v", known)
		}
		return nil
	})
}

// discover returns a session that follows the cluster's members. The Go driver closes its connections to one that
// leaves without waiting for their answers, so it is told that it may send those requests again.
func discover(t *testing.T, node *harness.Node) *gocql.Session {
	config := harness.Config(node.Address)
	config.HostFilter, config.DefaultIdempotence, config.RetryPolicy = nil, true, &gocql.SimpleRetryPolicy{NumRetries: 3}
	return harness.Open(t, config)
}

// One client follows the members. Another, which never retries and also counts, uses a node that is not about to leave.
func TestGrowAndShrinkUnderLoad(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 1})
	pinned, roaming := fill(t, c.Nodes[0], 10_000), &load{onlyRows: true}
	roaming.next.Store(1 << 40)
	session := discover(t, c.Nodes[0])
	stopRoaming, stop := roaming.run(session), pinned.run(harness.Connect(t, c.Nodes[0].Address))
	defer stopRoaming()
	defer stop()

	for _, size := range []int{3, 6} {
		for len(c.Nodes) < size {
			c.Add()
		}
		c.StartAll()
		c.Flush() // or sizes are partly those in memory
		awaitEven(t, c.Nodes[0], size)
		awaitDriver(t, session, c.Nodes)
	}
	stop()
	stop = pinned.run(harness.Connect(t, c.Nodes[3].Address))
	defer stop()
	for _, node := range c.Nodes[:3] {
		id := hostID(t, node)
		node.Prints(`^Moving replicas.*: \d+ of \d+ (?s:.*)^Decommissioned `+id+`: the node may stop\.\n\z`, "decommission")
		node.Kill()
	}
	awaitEven(t, c.Nodes[3], 3)
	awaitDriver(t, session, c.Nodes[3:])
	stop()
	stopRoaming()
	if errs := append(pinned.errs, roaming.errs...); len(errs) > 0 {
		t.Fatalf("%d and %d errors, such as %v", len(pinned.errs), len(roaming.errs), errs[0])
	}
	pinned.acknowledged = append(pinned.acknowledged, roaming.acknowledged...)
	t.Logf("%d rows and %d increments, of which the longest took %v", len(pinned.acknowledged), pinned.increments.Load(), max(pinned.longest, roaming.longest))
	pinned.verify(t, session, gocql.All)
	c.Nodes[3].Prints("", "verify")
	c.Nodes[3].Refuses(`cannot leave: 2 nodes would stay.*--force`, "decommission")
}

func TestLosingOneOfThreeDatacentersLosesNoRange(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	l := fill(t, c.Nodes[0], 1000)
	c.Add("--datacenter", "east")
	west := c.Add("--datacenter", "west")
	c.StartAll()
	harness.Eventually(t, func() error {
		owns := map[string]float64{}
		for _, node := range statusOf(west).Nodes {
			owns[node.Datacenter] += node.Owns
		}
		if math.Abs(owns["datacenter1"]-1)+math.Abs(owns["east"]-1)+math.Abs(owns["west"]-1) > 1e-6 {
			return fmt.Errorf("the datacenters hold %v of the ring", owns)
		}
		return nil
	})
	for _, node := range c.Nodes[:3] {
		node.Kill()
	}
	session := harness.Connect(t, west.Address)
	harness.Exec(t, session, `CREATE TABLE app.later (k int PRIMARY KEY)`)
	stop := l.run(session)
	l.await(t, 1000)
	stop()
	if len(l.errs) > 0 {
		t.Fatal(l.errs[0])
	}
	l.verify(t, session, gocql.Quorum)
}

func TestNodeWithLostVotesIsReplacedFromAnEmptyFolder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	l, victim := fill(t, c.Nodes[1], 1000), c.Nodes[0]
	before := statusOf(victim).Nodes[0]
	victim.Kill()
	old := filepath.Join(t.TempDir(), "old")
	if err := os.CopyFS(old, os.DirFS(victim.Dir)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(victim.Dir, "raft", "votes.db"), []byte(strings.Repeat("rot", 9000)), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := append([]string{"serve", "--listen", victim.Address}, victim.Flags...)
	refusesToStart(t, "empty this node's data folder", append(serve, "--data", victim.Dir)...)

	victim.Wipe()
	refusesToStart(t, "pass --join to replace that node", "serve", "--listen", victim.Address, "--data", victim.Dir)
	victim.Start()
	status := statusOf(victim)
	after := status.Nodes[len(status.Nodes)-1]
	if len(status.Nodes) != 3 || after.HostId == before.HostId || !slices.Equal(after.Tokens, before.Tokens) || after.Owns < 0.999 {
		t.Fatalf("%v became %v", before, status)
	}
	victim.Kill()
	refusesToStart(t, "was removed from its cluster", append(serve, "--data", old)...)
	victim.Start()
	c.Nodes[1].Kill()
	l.verify(t, harness.Connect(t, victim.Address), gocql.Quorum)
}

func TestDeadNodesReplicasAreRebuiltAndItCanBeRemoved(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 5, Flags: []string{"--rebuild-after", "3s"}})
	asked := c.Nodes[0]
	l, first, second := fill(t, asked, 1000), hostID(t, c.Nodes[3]), hostID(t, c.Nodes[4])
	asked.Refuses(`is up: run flotilla decommission`, "removenode", first)
	asked.Refuses(`no member has the host id "nobody"`, "removenode", "nobody")

	c.Nodes[3].Kill()
	harness.Eventually(t, func() error {
		if dead := statusOf(asked).Nodes[3]; dead.Owns > 0 {
			return fmt.Errorf("%v", dead)
		}
		return nil
	})
	var removed pb.RemoveNodeResponse
	if asked.JSON(&removed, "removenode", first); removed.HostId != first {
		t.Errorf("%v", &removed)
	}
	c.Nodes[4].Kill()
	awaitDown(t, asked, 1)
	asked.Prints(`^Removed `+second+`\.\n\z`, "removenode", second)
	awaitEven(t, asked, 3)
	l.verify(t, harness.Connect(t, asked.Address), gocql.All)
}

// The throttle keeps each operation going for long enough to be interrupted.
func TestThrottledMovesResumeAfterEveryNodeCrashes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--transfer-mib", "1"}})
	l := fill(t, c.Nodes[0], 1000)
	session, noise := harness.Connect(t, c.Nodes[0].Address), make([]byte, 48<<10)
	harness.Exec(t, session, `CREATE TABLE app.noise (k int PRIMARY KEY, v blob)`)
	for k := range 256 {
		rand.Read(noise)
		if err := session.Query(`INSERT INTO app.noise (k, v) VALUES (?, ?)`, k, noise).Exec(); err != nil {
			t.Fatal(err)
		}
	}
	harness.Close(session)

	fourth, began := c.Add(), time.Now()
	fourth.Launch()
	harness.Eventually(t, func() error {
		if strings.Count(fourth.Log(), "installed a snapshot") < 2 { // the first is the metadata's
			return errors.New("no range has arrived")
		}
		return nil
	})
	c.Restart()
	// Three quarters of 12 MiB come from three nodes, less a first burst from each in each life.
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("the join took %v, so it was not throttled", took)
	}
	awaitEven(t, fourth, 4)

	id, logged := hostID(t, fourth), len(c.Nodes[0].Log())
	interrupted := make(chan struct{})
	go func() {
		defer close(interrupted)
		_, _ = fourth.Run("decommission")
	}()
	c.Nodes[0].AwaitLog(logged, "changed a group")
	c.KillAll()
	<-interrupted
	for _, node := range c.Nodes {
		node.Launch()
	}
	fourth.AwaitLog(0, "this node is decommissioned")
	awaitEven(t, c.Nodes[0], 3)
	l.verify(t, harness.Connect(t, c.Nodes[0].Address), gocql.All)

	fourth.Prints(`^Decommissioned `+id, "decommission")
	fourth.Signal(syscall.SIGTERM)
	fourth.AwaitExit()
	if log := fourth.Log(); strings.Contains(log, "\nflotilla: ") {
		t.Error("the decommissioned node did not stop cleanly")
	}
	refusesToStart(t, "was decommissioned: pass --join", "serve", "--listen", fourth.Address, "--data", fourth.Dir)
	if fourth.Start(); hostID(t, fourth) == id {
		t.Error("the node joined again under its old id")
	}
}

func TestRecoveryFromTheLastReplica(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	survivor, lost := c.Nodes[2], []string{hostID(t, c.Nodes[0]), hostID(t, c.Nodes[1])}
	l := fill(t, survivor, 1000)
	l.verify(t, harness.Connect(t, survivor.Address), gocql.One) // after which the survivor has it all
	survivor.Refuses(`still has a majority`, "recover")
	survivor.Refuses(lost[0]+` .* is up`, "recover", lost[0])

	c.Nodes[0].Wipe()
	c.Nodes[1].Kill()
	c.Nodes[0].Launch() // it must neither found a cluster nor get into this one
	harness.Eventually(t, func() error {
		if status := statusOf(survivor); status.LeaderlessRanges < status.Ranges {
			return fmt.Errorf("%v", status)
		}
		return nil
	})
	survivor.Refuses(`cannot leave: .* no majority`, "removenode", lost[1])
	survivor.Refuses(`no answer from `+lost[1], "recover", lost[0], "--accept-data-loss")
	survivor.Refuses(`the metadata and 12 ranges have no majority.*--accept-data-loss`, "recover", lost[0], lost[1])
	survivor.Prints(`^Recovered the metadata and 12 ranges\.\n\z`, "recover", lost[0], lost[1], "--accept-data-loss")
	l.verify(t, harness.Connect(t, survivor.Address), gocql.Quorum)

	refusesToStart(t, "was removed from its cluster",
		append([]string{"serve", "--listen", c.Nodes[1].Address, "--data", c.Nodes[1].Dir}, c.Nodes[1].Flags...)...)
	c.Nodes[1].Wipe()
	survivor.Kill()
	c.StartAll()
	awaitEven(t, survivor, 3)
	l.verify(t, harness.Connect(t, c.Nodes[0].Address), gocql.All)
	survivor.Prints("", "verify")
}

func TestANodeThatWasAwayFindsMembersThatItNeverKnew(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	l, away := fill(t, c.Nodes[0], 1000), c.Nodes[2]
	away.Kill()
	newcomers := []*harness.Node{c.Add(), c.Add()}
	for _, node := range newcomers {
		node.Start()
	}
	for _, node := range c.Nodes[:2] {
		if node == c.Nodes[1] {
			c.Add().Start()
		}
		node.Prints(`^Decommissioned`, "decommission")
		node.Kill()
	}
	away.Start()
	awaitEven(t, away, 4)
	l.verify(t, harness.Connect(t, away.Address), gocql.All)
}

func TestShrinkingToOneNodeByForce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	l := fill(t, c.Nodes[2], 1000)
	c.Nodes[0].Prints(`^Decommissioned`, "decommission", "--force")
	c.Nodes[1].Prints(`^Decommissioned`, "decommission")
	c.Nodes[2].Refuses(`last node`, "decommission", "--force")
	c.KillAll()
	c.Nodes[2].Start()
	l.verify(t, harness.Connect(t, c.Nodes[2].Address), gocql.All)
}
