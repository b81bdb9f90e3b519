package cluster

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	"flotilla/tests/harness"
)

var freshWrites = flag.Int64("fresh-writes", 20_000, "the number of writes that TestReadsAtOneAreFresh reads back")

func TestAnyNodeMayDieUnderLoad(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	createTables(t, harness.Connect(t, c.Addresses()...))
	var l load
	for i, victim := range c.Nodes {
		others := harness.Connect(t, slices.Delete(c.Addresses(), i, i+1)...)
		l.longest = 0
		stop := l.run(others)
		l.await(t, 3000)
		victim.Kill()
		l.await(t, 3000)
		victim.Start()
		l.await(t, 3000)
		stop()
		if len(l.errs) > 0 {
			t.Fatalf("the death of node %d gave %d errors, the first: %v", i+1, len(l.errs), l.errs[0])
		}
		t.Logf("node %d died and came back: the slowest write took %v", i+1, l.longest)
		l.verify(t, harness.Connect(t, victim.Address), gocql.One)
	}
}

func TestAcknowledgedWritesOutliveEveryNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--write-buffer-mib", "2"}})
	createTables(t, harness.Connect(t, c.Addresses()...))
	var l load
	for range 2 {
		stop := l.run(harness.Connect(t, c.Addresses()...))
		l.await(t, 20_000)
		c.KillAll()
		stop()
		c.StartAll()
		l.verify(t, harness.Connect(t, c.Addresses()...), gocql.Quorum)
	}
}

func TestNodeCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--raft-log-mib", "4"}})
	lagging, session := c.Nodes[2], harness.Connect(t, c.Addresses()[:2]...)
	lagging.Kill()
	createTables(t, session)
	var l load
	stop := l.run(session)
	l.await(t, 80_000)
	lagging.Start()
	stop()
	if !strings.Contains(lagging.Log(), "installed a snapshot") {
		t.Fatal("the node caught up with no snapshot")
	}
	alone := harness.Connect(t, lagging.Address)
	l.verify(t, alone, gocql.One)
	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	l.verify(t, alone, gocql.One) // now from its own files, for certain
}

func TestLevelsWhileNodesAreDown(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	session := harness.Connect(t, c.Nodes[0].Address)
	createTables(t, session)
	harness.Exec(t, session,
		`CREATE KEYSPACE single WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
		`CREATE TABLE single.rows (k bigint PRIMARY KEY, v text)`)
	// Each check runs on enough keys to meet ranges that each of the nodes led.
	expect := func(level gocql.Consistency, statement string, codes ...int) {
		t.Helper()
		var queries errgroup.Group
		began := time.Now()
		for key := range 30 {
			queries.Go(func() error {
				rows := session.Query(statement, key).Consistency(level).Iter()
				err := rows.Close()
				if len(codes) == 0 && err == nil && (rows.NumRows() == 1) == strings.HasPrefix(statement, "SELECT") {
					return nil
				} else if slices.Contains(codes, errorCode(err)) {
					return nil
				}
				return fmt.Errorf("%s at %v, key %d: %d rows, error %w", statement, level, key, rows.NumRows(), err)
			})
		}
		if err := queries.Wait(); err != nil {
			t.Fatal(err)
		}
		t.Logf("%s at %v: answered within %v", statement, level, time.Since(began))
	}
	const write, read = `INSERT INTO app.rows (k, v) VALUES (?, 'x')`, `SELECT v FROM app.rows WHERE k = ?`
	expect(gocql.All, write)
	expect(gocql.All, read)

	c.Nodes[2].Kill()
	expect(gocql.Quorum, write)
	expect(gocql.Quorum, read)
	expect(gocql.All, write, gocql.ErrCodeUnavailable)
	expect(gocql.All, read, gocql.ErrCodeUnavailable)

	c.Nodes[1].Kill()
	expect(gocql.One, read)
	expect(gocql.Quorum, read, gocql.ErrCodeUnavailable, gocql.ErrCodeReadTimeout)
	expect(gocql.One, `SELECT v FROM single.rows WHERE k = ?`, gocql.ErrCodeUnavailable, gocql.ErrCodeReadTimeout)
	for _, level := range []gocql.Consistency{gocql.Any, gocql.One, gocql.Quorum} {
		expect(level, write, gocql.ErrCodeUnavailable, gocql.ErrCodeWriteTimeout)
	}
}

func TestReadsAtOneAreFresh(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	var sessions []*gocql.Session
	for _, address := range c.Addresses() {
		sessions = append(sessions, harness.Connect(t, address))
	}
	createTables(t, sessions[0])
	var next atomic.Int64
	var clients errgroup.Group
	for range 64 {
		clients.Go(func() error {
			for key := next.Add(1); key <= *freshWrites; key = next.Add(1) {
				writer, reader := sessions[key%3], sessions[(key+1+key/3%2)%3]
				var value string
				if err := writer.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?)`, key, valueOf(key)).Consistency(gocql.One).Exec(); err != nil {
					return err
				}
				err := reader.Query(`SELECT v FROM app.rows WHERE k = ?`, key).Consistency(gocql.One).Scan(&value)
				if err != nil || value != valueOf(key) {
					return fmt.Errorf("row %d, just written, reads %q: %w", key, value, err)
				}
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		t.Fatal(err)
	}
}
