package cluster

import (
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

const fixedRows = 2000

func createFixedRows(t *testing.T, session *gocql.Session) {
	harness.Exec(t, session, `CREATE TABLE app.fixed (k int, c int, PRIMARY KEY (k, c))`)
	for first := 0; first < fixedRows; first += 100 {
		batch := session.Batch(gocql.UnloggedBatch)
		for i := first; i < first+100; i++ {
			batch.Query(`INSERT INTO app.fixed (k, c) VALUES (?, ?)`, i/2, i)
		}
		must(t, batch.Exec())
	}
}

func checkFixedRows(session *gocql.Session, level gocql.Consistency) error {
	var count, c int
	if err := session.Query(`SELECT count(*) FROM app.fixed`).Consistency(level).Scan(&count); err != nil || count != fixedRows {
		return fmt.Errorf("counted %d of %d rows at %v: %w", count, fixedRows, level, err)
	}
	seen := map[int]bool{}
	rows := session.Query(`SELECT c FROM app.fixed`).Consistency(level).PageSize(50 + rand.IntN(250)).Iter()
	for count = 0; rows.Scan(&c); count++ {
		seen[c] = true
	}
	if err := rows.Close(); err != nil || count != fixedRows || len(seen) != fixedRows {
		return fmt.Errorf("scanned %d rows at %v, %d of them distinct: %w", count, level, len(seen), err)
	}
	return nil
}

func TestSplitsUnderLoadLoseAndDoubleNothing(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--write-buffer-mib", "2"}})
	session := harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	createFixedRows(t, session)
	harness.Exec(t, session, `CREATE TABLE app.tallies (k int PRIMARY KEY, n counter)`, `CREATE TABLE app.logged (k int PRIMARY KEY, round int)`)

	const keys = 200
	var tallies, rounds int
	writes := new(load)
	stopWrites := writes.run(session)
	stop := repeat(t,
		func() error { return checkFixedRows(session, gocql.Quorum) },
		func() error { return checkFixedRows(session, gocql.One) },
		func() error {
			batch := session.Batch(gocql.CounterBatch)
			for k := range keys {
				batch.Query(`UPDATE app.tallies SET n = n + 1 WHERE k = ?`, k)
			}
			tallies++
			return batch.Exec()
		},
		func() error {
			batch := session.Batch(gocql.LoggedBatch)
			rounds++
			for k := range keys {
				batch.Query(`UPDATE app.logged SET round = ? WHERE k = ?`, rounds, k)
			}
			var least, count int
			if err := batch.Exec(); err != nil {
				return err
			}
			if err := session.Query(`SELECT min(round), count(*) FROM app.logged`).Scan(&least, &count); err != nil || least != rounds || count != keys {
				return fmt.Errorf("after batch %d, there are %d rows, and one is of batch %d: %w", rounds, count, least, err)
			}
			return nil
		})
	writes.await(t, 2000)
	splitEveryRange(c.Nodes[0])
	splitEveryRange(c.Nodes[0])
	writes.await(t, 500)
	stopWrites()
	stop()
	if len(writes.errs) > 0 {
		t.Errorf("%d writes failed, the first with: %v", len(writes.errs), writes.errs[0])
	}

	c.Restart()
	session = harness.Connect(t, c.Addresses()...)
	writes.verify(t, session, gocql.Quorum)
	var least, most int
	if must(t, session.Query(`SELECT min(n), max(n) FROM app.tallies`).Scan(&least, &most)); least != tallies || most != tallies {
		t.Errorf("after %d batches the counters are between %d and %d", tallies, least, most)
	}
	awaitEqual(t, c.Nodes[2])
}

// A node of its own has no peer to fall back on, so its files alone must be right at each point.
func TestCrashesInASplit(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		faults := filepath.Join(t.TempDir(), "faults")
		must(t, inject.Settings{}.Write(faults))
		c := harness.Start(t, harness.Options{Nodes: nodes, Tags: "faults", Env: []string{inject.Variable + "=" + faults}})
		session := harness.Connect(t, c.Addresses()...)
		createTables(t, session)
		createFixedRows(t, session)
		writes := new(load)
		for i, point := range []string{storage.CrashDuringCopy, storage.CrashBeforeHandOver, storage.CrashBeforeNarrowing, storage.CrashAfterNarrowing} {
			for range 100 {
				writes.writeOne(session)
			}
			c.KillAll()
			must(t, inject.Settings{CrashAt: point}.Write(faults))
			c.StartAll()
			at := fmt.Sprint("--token=", int64(i+1)<<59+1)
			_, _ = c.Nodes[0].Run("split", at) // its node dies
			harness.Eventually(t, func() error {
				for _, node := range c.Nodes {
					if strings.Contains(node.Log(), inject.LastWords+"crash at "+point) {
						return nil
					}
				}
				return fmt.Errorf("no node came to %s", point)
			})
			c.KillAll()
			must(t, inject.Settings{}.Write(faults))
			c.StartAll()

			c.Nodes[0].Prints(fmt.Sprintf(`^The ring has %d ranges`, 4*nodes+i+1), "split", at)
			session = harness.Connect(t, c.Addresses()...)
			must(t, checkFixedRows(session, gocql.Quorum))
			writes.verify(t, session, gocql.Quorum)
			awaitEqual(t, c.Nodes[0])
		}
		c.KillAll()
	}
}

func TestRangesSplitBySizeAndAReplicaThatMissedItCatchesUp(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--split-size", "1MiB", "--write-buffer-mib", "2", "--raft-log-mib", "4"}})
	session, absent := harness.Connect(t, c.Nodes[0].Address), c.Nodes[2]
	createTables(t, session)
	createFixedRows(t, session)
	absent.Kill()
	fillBlobs(t, session, "", 300, 0)
	c.Flush()
	harness.Eventually(t, func() error {
		for _, r := range ranges(c.Nodes[0]) {
			if r.DataBytes > 1<<20 {
				return fmt.Errorf("range %d has %d bytes", r.Id, r.DataBytes)
			}
		}
		return nil
	})
	absent.Start()
	awaitEqual(t, absent)
	if !strings.Contains(absent.Log(), "installed a snapshot") || len(ranges(absent)) < 20 {
		t.Errorf("the absent node took no snapshot, or knows of only %d ranges", len(ranges(absent)))
	}

	// Its replicas must now do for a majority.
	c.Nodes[0].Kill()
	session = harness.Connect(t, absent.Address)
	harness.Eventually(t, func() error { return checkFixedRows(session, gocql.Quorum) })
	must(t, checkFixedRows(session, gocql.One))
}

// fillBlobs writes rows of 64 KiB that do not compress. Nine in ten have the TTL.
func fillBlobs(t *testing.T, session *gocql.Session, options string, rows, ttlSeconds int) {
	harness.Exec(t, session, `CREATE TABLE app.blobs (k int PRIMARY KEY, v blob)`+options)
	value, random := make([]byte, 64<<10), rand.NewChaCha8([32]byte{})
	for k := range rows {
		_, _ = random.Read(value)
		harness.Eventually(t, session.Query(`INSERT INTO app.blobs (k, v) VALUES (?, ?) USING TTL ?`, k, value, min(k%10, 1)*ttlSeconds).Exec)
	}
}

func rangeFileBytes(node *harness.Node) (bytes int64) {
	files, _ := os.ReadDir(filepath.Join(node.Dir, "ranges"))
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func TestAnIdleNodeReturnsTheSpaceOfExpiredRows(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 1})
	node, session := c.Nodes[0], harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	const rows = 800
	fillBlobs(t, session, ` WITH gc_grace_seconds = 0`, rows, 6)
	c.Flush()
	full := rangeFileBytes(node)
	harness.Eventually(t, func() error {
		if left := rangeFileBytes(node); left > rows<<16/4 {
			return fmt.Errorf("%d of %d bytes are left", left, full)
		}
		return nil
	})
	var count int
	if must(t, session.Query(`SELECT count(*) FROM app.blobs`).Scan(&count)); count != rows/10 {
		t.Errorf("%d rows are left", count)
	}
}
