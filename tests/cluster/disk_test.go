package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

// With the sizes below, a node keeps 6 MiB in reserve.
const nearlyNothing = 4 << 20

func startOnSmallDisks(t *testing.T, nodes int) (c *harness.Cluster, disks []*harness.Disk) {
	for range nodes {
		disks = append(disks, harness.NewDisk(t, 64))
	}
	c = harness.New(t, harness.Options{Nodes: nodes, Flags: []string{"--write-buffer-mib", "2", "--raft-log-mib", "8"}})
	for i, node := range c.Nodes {
		node.Dir = filepath.Join(disks[i].Dir, "data")
	}
	c.StartAll()
	return c, disks
}

// awaitWrites waits until writes to every range succeed, or else until all are refused for a full disk.
func awaitWrites(t *testing.T, session *gocql.Session, level gocql.Consistency, succeed bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		for key := range 60 {
			err := session.Query(`INSERT INTO app.rows (k, v) VALUES (?, '')`, -1-key).Consistency(level).Exec()
			refused := errorCode(err) == gocql.ErrCodeOverloaded && strings.Contains(err.Error(), "the disk is nearly full on node")
			if succeed && err != nil || !succeed && !refused {
				return fmt.Errorf("a write at %v gave: %w", level, err)
			}
		}
		return nil
	})
}

// restartOnFullDisk does not wait for "ready", which a node that takes no commands need not print.
func restartOnFullDisk(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, node := range nodes {
		if !node.Running() {
			t.Fatalf("node %s has stopped", node.Address)
		}
		node.Kill()
	}
	for _, node := range nodes {
		node.Launch()
	}
	for _, node := range nodes {
		harness.Eventually(t, func() error {
			output, err := node.Run("status")
			if err != nil || strings.Contains(output, "no leader") {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
	}
}

func awaitReads(t *testing.T, session *gocql.Session) {
	t.Helper()
	harness.Eventually(t, func() error { return session.Query(`SELECT count(*) FROM app.counts`).Exec() })
}

func TestFullDisks(t *testing.T) {
	c, disks := startOnSmallDisks(t, 3)
	session := harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	var l load

	t.Log("one full disk costs the clients nothing, except at ALL")
	stop := l.run(session)
	l.await(t, 2000)
	disks[2].Fill(nearlyNothing)
	c.Nodes[0].AwaitPrints(`^UN +`+c.Nodes[2].Address+` .* 0$`, "status") // it leads nothing
	l.await(t, 30_000)                                                    // more than the room that is left
	stop()
	must(t, l.errs[:min(len(l.errs), 3)]...)
	awaitWrites(t, session, gocql.All, false)
	l.verify(t, harness.Connect(t, c.Nodes[2].Address), gocql.One)

	t.Log("two refuse writes, and serve reads")
	disks[1].Fill(nearlyNothing)
	awaitWrites(t, session, gocql.One, false)
	l.verify(t, session, gocql.Quorum)
	disks[1].Free()
	disks[2].Free()
	awaitWrites(t, session, gocql.All, true)
	awaitEqual(t, c.Nodes[0])

	t.Log("all lose their last byte under load, and restart so")
	stop = l.run(session)
	l.await(t, 2000)
	for _, disk := range disks {
		disk.Fill(0)
	}
	awaitWrites(t, session, gocql.Quorum, false)
	stop()
	l.verify(t, session, gocql.Quorum)
	restartOnFullDisk(t, c.Nodes...)
	session = harness.Connect(t, c.Addresses()...)
	awaitReads(t, session)
	l.verify(t, session, gocql.Quorum)
	for _, disk := range disks {
		disk.Free()
	}
	awaitWrites(t, session, gocql.All, true)
	awaitEqual(t, c.Nodes[0])
	l.verify(t, session, gocql.Quorum)
}

func TestSnapshotWaitsForRoom(t *testing.T) {
	t.Parallel()
	c, disks := startOnSmallDisks(t, 3)
	lagging, session := c.Nodes[2], harness.Connect(t, c.Addresses()[:2]...)
	createTables(t, session)
	lagging.Kill()
	blobs := writeBlobs(t, session, 1, 8<<20)
	for range 2 { // so that the log lets go of the first
		harness.Eventually(t, session.Query(`INSERT INTO app.rows (k, v) VALUES (0, ?)`, strings.Repeat("x", 5<<20)).Exec)
	}
	disks[2].Fill(7 << 20) // more than the reserve, and less than the snapshot
	lagging.Launch()
	harness.Eventually(t, func() error {
		if !strings.Contains(c.Nodes[0].Log()+c.Nodes[1].Log(), "no space left") {
			return fmt.Errorf("no snapshot has failed; the node is running: %t", lagging.Running())
		}
		return nil
	})
	disks[2].Free()
	lagging.AwaitReady()
	awaitEqual(t, lagging)
	blobs.check(t, harness.Connect(t, lagging.Address), gocql.One)
}

func TestSoleNodeOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	c, disks := startOnSmallDisks(t, 1)
	node, disk, session := c.Nodes[0], disks[0], harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	var l load
	stop := l.run(session)
	l.await(t, 3000)
	stop()
	disk.Fill(0)
	if output, err := node.Run("flush"); err == nil || !strings.Contains(output, "the disk is full") {
		t.Fatalf("a flush gave %v: %s", err, output)
	}
	harness.Exec(t, session, `CREATE TABLE app.later (k int PRIMARY KEY)`)
	awaitWrites(t, session, gocql.One, false)
	l.verify(t, session, gocql.One)

	restartOnFullDisk(t, node)
	session = harness.Connect(t, node.Address)
	awaitReads(t, session)
	l.verify(t, session, gocql.One)
	disk.Free()
	awaitWrites(t, session, gocql.One, true)
	c.Flush()
	c.Restart()
	session = harness.Connect(t, node.Address)
	l.verify(t, session, gocql.One)
	harness.Exec(t, session, `INSERT INTO app.later (k) VALUES (1)`)
}
