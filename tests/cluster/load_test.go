package cluster

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

func createTables(t *testing.T, session *gocql.Session) {
	harness.Exec(t, session,
		`CREATE KEYSPACE app WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
		`CREATE TABLE app.rows (k bigint PRIMARY KEY, v text)`,
		`CREATE TABLE app.counts (k bigint PRIMARY KEY, n counter)`)
}

func valueOf(key int64) string { return strings.Repeat(fmt.Sprintf("%019d ", key), 10) }

// load writes numbered rows and increments counters, and knows which of them were acknowledged.
type load struct {
	onlyRows         bool
	next, increments atomic.Int64

	mu           sync.Mutex
	acknowledged []int64
	errs         []error
	longest      time.Duration
}

// run writes through session until the returned function is called.
func (l *load) run(session *gocql.Session) (stop func()) {
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for range 32 {
		writers.Go(func() {
			for !stopped.Load() {
				l.writeOne(session)
			}
		})
	}
	return func() {
		stopped.Store(true)
		writers.Wait()
	}
}

func (l *load) writeOne(session *gocql.Session) {
	key, began := l.next.Add(1), time.Now()
	isRow := l.onlyRows || key%4 != 0
	query := session.Query(`UPDATE app.counts SET n = n + 1 WHERE k = ?`, key%256)
	if isRow {
		query = session.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?)`, key, valueOf(key))
	}
	err := query.Exec()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longest = max(l.longest, time.Since(began))
	switch {
	case err != nil:
		l.errs = append(l.errs, err)
	case isRow:
		l.acknowledged = append(l.acknowledged, key)
	default:
		l.increments.Add(1)
	}
}

// await returns when this many more writes have begun.
func (l *load) await(t *testing.T, writes int64) {
	t.Helper()
	goal := l.next.Load() + writes
	harness.Eventually(t, func() error {
		if begun := l.next.Load(); begun < goal {
			return fmt.Errorf("%d writes of %d", begun, goal)
		}
		return nil
	})
}

// verify checks, once the load has stopped, that every acknowledged write is there exactly once.
func (l *load) verify(t *testing.T, session *gocql.Session, level gocql.Consistency) {
	t.Helper()
	found := map[int64]bool{}
	var key, sum int64
	var value string
	rows := session.Query(`SELECT k, v FROM app.rows`).Consistency(level).Iter()
	for rows.Scan(&key, &value) {
		found[key] = value == valueOf(key)
	}
	if err := rows.Close(); err != nil {
		t.Fatal(err)
	}
	for _, key := range l.acknowledged {
		if !found[key] {
			t.Fatalf("row %d was acknowledged, and is lost or wrong", key)
		}
	}
	if err := session.Query(`SELECT sum(n) FROM app.counts`).Consistency(level).Scan(&sum); err != nil {
		t.Fatal(err)
	}
	if least := l.increments.Load(); sum < least || sum > least+int64(len(l.errs)) {
		t.Fatalf("the counters add up to %d after %d increments and %d errors", sum, least, len(l.errs))
	}
}

// fill makes the tables, and returns a load that has written some rows and stopped.
func fill(t *testing.T, node *harness.Node, writes int64) *load {
	t.Helper()
	session, l := harness.Connect(t, node.Address), new(load)
	defer harness.Close(session)
	createTables(t, session)
	defer l.run(session)()
	l.await(t, writes)
	return l
}

// repeat runs each step in a loop of its own, until the returned function is called. An error fails the test.
func repeat(t *testing.T, steps ...func() error) (stop func()) {
	var stopped atomic.Bool
	var loops sync.WaitGroup
	for _, step := range steps {
		loops.Go(func() {
			for !stopped.Load() {
				if err := step(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		loops.Wait()
	}
	t.Cleanup(stop)
	return stop
}
