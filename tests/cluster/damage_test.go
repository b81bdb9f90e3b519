package cluster

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/cmd/flotilla/inject"
	"flotilla/storage"
	"flotilla/tests/harness"
)

// blobs are values, by key, that do not compress, and so can be found in a file.
type blobs [][]byte

func writeBlobs(t *testing.T, session *gocql.Session, count, size int) blobs {
	t.Helper()
	harness.Exec(t, session, `CREATE TABLE IF NOT EXISTS app.blobs (k int PRIMARY KEY, v blob)`)
	written, random := make(blobs, count), rand.NewChaCha8([32]byte{})
	for key := range written {
		written[key] = make([]byte, size)
		_, _ = random.Read(written[key])
		// On a busy machine, a value of megabytes may time out.
		harness.Eventually(t, session.Query(`INSERT INTO app.blobs (k, v) VALUES (?, ?)`, key, written[key]).Exec)
	}
	return written
}

func (b blobs) check(t *testing.T, session *gocql.Session, level gocql.Consistency) {
	t.Helper()
	for key, want := range b {
		var got []byte
		must(t, session.Query(`SELECT v FROM app.blobs WHERE k = ?`, key).Consistency(level).Scan(&got))
		if !bytes.Equal(got, want) {
			t.Fatalf("row %d reads wrong at %v", key, level)
		}
	}
}

// flip changes one byte in each copy of a blob that the file holds.
func (b blobs) flip(t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	var offsets []int
	for _, blob := range b {
		for at := 0; bytes.Contains(content[at:], blob); at += len(blob) {
			at += bytes.Index(content[at:], blob)
			offsets = append(offsets, at)
		}
	}
	if len(offsets) == 0 {
		t.Fatalf("%s holds no blob", path)
	}
	flipAt(t, path, offsets...)
}

func flipAt(t *testing.T, path string, offsets ...int) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	for _, offset := range offsets {
		var one [1]byte
		_, readErr := file.ReadAt(one[:], int64(offset))
		_, writeErr := file.WriteAt([]byte{^one[0]}, int64(offset))
		must(t, readErr, writeErr)
	}
}

func cutShort(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, min(info.Size()/2, 8<<10)))
}

func metadataFile(node *harness.Node) string { return filepath.Join(node.Dir, "metadata") }

func oldestSegment(t *testing.T, node *harness.Node) string {
	t.Helper()
	segments, err := filepath.Glob(filepath.Join(node.Dir, "raft", "log", "*.log"))
	must(t, err)
	return segments[0]
}

const (
	// The first node leads this range whenever it can.
	firstNodesRange = 2
	rangeRebuilt    = "the range's file is damaged; rebuilding"
)

func TestDamageIsNeverServedAndIsRebuilt(t *testing.T) {
	t.Parallel()
	faults := filepath.Join(t.TempDir(), "faults")
	must(t, inject.Settings{}.Write(faults))
	c := harness.Start(t, harness.Options{
		Nodes: 3, Tags: "faults", Env: []string{inject.Variable + "=" + faults}, Flags: []string{"--raft-log-mib", "2"},
	})
	leader, follower := c.Nodes[0], c.Nodes[1]
	session := harness.Connect(t, c.Nodes[2].Address)
	createTables(t, session)
	data := writeBlobs(t, session, 60, 1000)
	var l load
	write := func(count int64) {
		defer l.run(session)()
		l.await(t, count)
	}
	write(500)

	// suffer checks that harm, which leaves every node running, is reported, seen by no client, and mended.
	suffer := func(name string, victim *harness.Node, report string, harm func(path string)) {
		t.Helper()
		t.Log(name)
		c.Flush()
		logged := len(victim.Log())
		harm(rangeFile(victim, firstNodesRange))
		own := harness.Connect(t, victim.Address)
		defer harness.Close(own)
		data.check(t, own, gocql.One)
		data.check(t, own, gocql.Quorum)
		harness.Eventually(t, func() error {
			if log := victim.Log()[logged:]; !strings.Contains(log, report) || !strings.Contains(log, "this replica is rebuilt") {
				// Cached blocks can answer reads without touching what a cut took, but a flush cannot avoid it.
				data.check(t, own, gocql.One)
				_, _ = victim.Run("flush")
				return fmt.Errorf("%s: no %q and no rebuild in:\n%s", name, report, log)
			}
			return nil
		})
		awaitEqual(t, victim)
		l.verify(t, own, gocql.One)
	}
	whileStopped := func(victim *harness.Node, harm func(path string)) func(string) {
		return func(path string) {
			victim.Kill()
			harm(path)
			victim.Start()
		}
	}
	flip, cut := func(path string) { data.flip(t, path) }, func(path string) { cutShort(t, path) }

	suffer("a flip that the leader reads", leader, rangeRebuilt, flip)
	suffer("a flip that a follower reads", follower, rangeRebuilt, flip)
	suffer("a cut under a running leader", leader, rangeRebuilt, cut)
	suffer("a cut found at the start", leader, rangeRebuilt, whileStopped(leader, cut))
	suffer("flipped headers found at the start", follower, rangeRebuilt, whileStopped(follower, func(path string) { flipAt(t, path, 16, 4096+16) }))
	suffer("a flip that a merge meets", follower, rangeRebuilt, func(path string) {
		logged := len(follower.Log())
		flip(path)
		harness.Eventually(t, func() error {
			writeBlobs(t, session, len(data), len(data[0]))
			if _, _ = follower.Run("flush"); !strings.Contains(follower.Log()[logged:], rangeRebuilt) {
				return fmt.Errorf("no merge has met the damage")
			}
			return nil
		})
	})
	suffer("a flip in the file that a lagging replica needs", leader, rangeRebuilt, whileStopped(follower, func(path string) {
		write(12_000)
		c.Flush()
		flip(path)
	}))
	for _, point := range []string{"snapshot-staged", storage.CrashBeforeInstall, storage.CrashAfterInstall, "snapshot-installed"} {
		suffer("a crash at "+point, follower, inject.LastWords, whileStopped(follower, func(path string) {
			cut(path)
			must(t, inject.Settings{CrashAt: point}.Write(faults))
			follower.Launch()
			follower.AwaitExit()
			must(t, inject.Settings{}.Write(faults))
		}))
	}
	for name, harm := range map[string]func(string){"a flip": func(path string) { flipAt(t, path, 60) }, "a cut": cut} {
		suffer(name+" in the log", leader, "the Raft log is damaged", func(string) {
			write(2000)
			whileStopped(leader, func(string) { harm(oldestSegment(t, leader)) })("")
		})
		suffer(name+" in the metadata", follower, "the metadata file is damaged", whileStopped(follower, func(string) { harm(metadataFile(follower)) }))
	}
}

func TestNodeWithDamagedMetadataServesNothingUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	createTables(t, harness.Connect(t, c.Addresses()...))
	victim := c.Nodes[0]
	c.KillAll()
	flipAt(t, metadataFile(victim), 60)
	victim.Launch()
	harness.Eventually(t, func() error {
		if output, err := victim.Run("status"); err == nil {
			t.Fatalf("the node serves with no schema:\n%s", output)
		}
		if strings.Count(victim.Log(), "waiting for the other nodes to send the metadata") == 0 {
			return fmt.Errorf("the node is not waiting")
		}
		return nil
	})
	c.StartAll()
	harness.Exec(t, harness.Connect(t, victim.Address), `SELECT * FROM app.rows`)
}

func TestDamagedSoleReplicaStopsAndDestroysNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 1, Flags: []string{"--raft-log-mib", "4"}})
	node, session := c.Nodes[0], harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	data := writeBlobs(t, session, 20, 1000)
	c.Flush()
	harness.Exec(t, session, `INSERT INTO app.rows (k, v) VALUES (1, 'only in the log')`)
	stopsAndRecovers := func(path string, harm func()) {
		t.Helper()
		sound, err := os.ReadFile(path)
		must(t, err)
		logged := len(node.Log())
		harm()
		node.AwaitExit()
		if log := node.Log()[logged:]; !strings.Contains(log, "damaged") || !strings.Contains(log, "from a backup") || strings.Contains(log, "rebuilding") {
			t.Fatalf("for %s the node said:\n%s", path, log)
		}
		if _, err := os.Stat(path); err != nil {
			t.Fatalf("the damaged file was not left in place: %v", err)
		}
		// With only that file put back, nothing is missing.
		must(t, os.WriteFile(path, sound, 0o600))
		node.Start()
		session = harness.Connect(t, node.Address)
		data.check(t, session, gocql.One)
		must(t, session.Query(`SELECT v FROM app.rows WHERE k = 1`).Scan(new(string)))
	}

	file := rangeFile(node, firstNodesRange)
	stopsAndRecovers(file, func() {
		data.flip(t, file)
		if session.Query(`SELECT v FROM app.blobs`).Consistency(gocql.One).Iter().Close() == nil {
			t.Fatal("a damaged file was read")
		}
	})
	for _, path := range []string{file, oldestSegment(t, node), metadataFile(node)} {
		node.Kill()
		stopsAndRecovers(path, func() {
			cutShort(t, path)
			node.Launch()
		})
	}
}
