package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	keyCount = 100_000
	// The Java driver gives up after this long, so a later answer is of no use.
	usefulWithin = 2 * time.Second
	largeBytes   = 20_000
)

var value = make([]byte, 200)

// connect returns a session that talks only to these nodes, and retries nothing.
func connect(hosts ...string) (*gocql.Session, error) { return driverConfig(hosts...).CreateSession() }

func driverConfig(hosts ...string) *gocql.ClusterConfig {
	config := gocql.NewCluster(hosts...)
	config.ProtoVersion, config.NumConns, config.Consistency = 4, 2, gocql.Quorum
	config.HostFilter, config.RetryPolicy = gocql.WhiteListHostFilter(hosts...), &gocql.SimpleRetryPolicy{}
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy(), gocql.DoNotShuffleReplicas())
	config.Keyspace, config.Logger = "stress", gocql.NewLogger(gocql.LogLevelNone)
	return config
}

func createTables(host string) error {
	session, err := gocql.NewCluster(host).CreateSession()
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range []string{
		`CREATE KEYSPACE stress WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
		`CREATE TABLE stress.rows (k bigint PRIMARY KEY, v blob)`,
		`CREATE TABLE stress.large (k int PRIMARY KEY, v blob)`,
		fmt.Sprintf(`INSERT INTO stress.large (k, v) VALUES (0, 0x%x)`, make([]byte, largeBytes)),
	} {
		if err := session.Query(statement).Exec(); err != nil {
			return err
		}
	}
	return nil
}

type operation func(session *gocql.Session, key int64) error

func write(session *gocql.Session, key int64) error {
	return session.Query(`INSERT INTO rows (k, v) VALUES (?, ?)`, key, value).Exec()
}

func read(session *gocql.Session, key int64) error {
	return session.Query(`SELECT v FROM rows WHERE k = ?`, key).Exec()
}

func readOrWrite(session *gocql.Session, key int64) error {
	if rand.IntN(2) == 0 {
		return read(session, key)
	}
	return write(session, key)
}

func anyKey() int64 { return rand.Int64N(keyCount) }

// traffic is clients that each send one request after another, and a record of those that ended.
type traffic struct {
	session *gocql.Session

	mu        sync.Mutex
	since     time.Time
	latencies []time.Duration
	failures  int
}

// add starts more clients. stop waits for their last requests.
func (t *traffic) add(clients int, operate operation, key func() int64) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for !stopped.Load() {
				began := time.Now()
				err := operate(t.session, key())
				t.record(time.Since(began), err)
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func (t *traffic) record(latency time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latencies = append(t.latencies, latency); err != nil || latency > usefulWithin {
		t.failures++
	}
}

// summary describes the requests that ended in some period. A failure is an error or a late answer.
type summary struct {
	usefulPerSecond   float64
	p50, p99, longest time.Duration
	failures          int
}

// take sums up the period since the last call.
func (t *traffic) take() summary {
	t.mu.Lock()
	latencies, s, elapsed := t.latencies, summary{failures: t.failures}, time.Since(t.since)
	t.latencies, t.failures, t.since = nil, 0, time.Now()
	t.mu.Unlock()
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		s.usefulPerSecond = float64(n-s.failures) / elapsed.Seconds()
		s.p50, s.p99, s.longest = latencies[n/2], latencies[n*99/100], latencies[n-1]
	}
	return s
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
