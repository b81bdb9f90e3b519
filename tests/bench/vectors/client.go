package vectors

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	"flotilla/tests/embeddings"
)

// Keyspace holds the rows. It outlives a run, so that a slow load can be resumed and used again.
const Keyspace = "flotilla_vectors"

// encoded spares the client the driver's reflection on each element.
type encoded []byte

func (e encoded) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return e, nil }

// Client loads and searches one cluster.
type Client struct {
	session *gocql.Session
	data    *Data
	table   string
}

// Connect creates what is missing of the schema. Each set of data has a table of its own.
func Connect(ctx context.Context, addresses []string, data *Data) (*Client, error) {
	config := gocql.NewCluster(addresses...)
	config.ProtoVersion, config.NumConns, config.Timeout, config.WriteCoalesceWaitTime = 4, 1, time.Minute, 0
	session, err := config.CreateSession()
	if err != nil {
		return nil, err
	}
	rows, dimensions := data.Size()
	c := &Client{session, data, fmt.Sprintf("%s.t%d_%x", Keyspace, rows, crc32.ChecksumIEEE(embeddings.Encode(data.rows[0])))}
	for _, statement := range []string{
		fmt.Sprintf("CREATE KEYSPACE IF NOT EXISTS %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}",
			Keyspace, min(3, len(session.GetHosts()))),
		"CREATE TABLE IF NOT EXISTS " + Keyspace + ".loaded (name text PRIMARY KEY, count int)",
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id int PRIMARY KEY, label int, embedding vector<float, %d>)", c.table, dimensions),
		"CREATE INDEX IF NOT EXISTS ON " + c.table + " (embedding) USING 'sai'",
		"CREATE INDEX IF NOT EXISTS ON " + c.table + " (label) USING 'sai'",
	} {
		if err := session.Query(statement).ExecContext(ctx); err != nil {
			session.Close()
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	return c, nil
}

// Close leaves the keyspace as it is.
func (c *Client) Close() { c.session.Close() }

// inParallel calls work with 0, 1 and so on, until it reports that there is no more.
func inParallel(ctx context.Context, inFlight int, work func(ctx context.Context, n int) (more bool, err error)) error {
	workers, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range inFlight {
		workers.Go(func() error {
			for {
				if more, err := work(ctx, int(next.Add(1)-1)); !more || err != nil {
					return err
				}
			}
		})
	}
	return workers.Wait()
}

// Load writes the rows that are missing, to every replica, and returns how many those were.
func (c *Client) Load(ctx context.Context) (written int, err error) {
	const stepRows, inFlight = 5000, 32
	loaded := 0
	err = c.session.Query("SELECT count FROM "+Keyspace+".loaded WHERE name = ?", c.table).ScanContext(ctx, &loaded)
	if err != nil && !errors.Is(err, gocql.ErrNotFound) {
		return 0, err
	}
	insert := "INSERT INTO " + c.table + " (id, label, embedding) VALUES (?, ?, ?)"
	for step := range slices.Chunk(c.data.rows[loaded:], stepRows) {
		err := inParallel(ctx, inFlight, func(ctx context.Context, n int) (bool, error) {
			if n >= len(step) {
				return false, nil
			}
			query := c.session.Query(insert, loaded+n, (loaded+n)%labels, encoded(embeddings.Encode(step[n])))
			return true, query.Consistency(gocql.All).Idempotent(true).RetryPolicy(retries).ExecContext(ctx)
		})
		if loaded, written = loaded+len(step), written+len(step); err == nil {
			err = c.session.Query("INSERT INTO "+Keyspace+".loaded (name, count) VALUES (?, ?)", c.table, loaded).ExecContext(ctx)
		}
		if err != nil {
			return 0, fmt.Errorf("loading: %w", err)
		}
		if loaded%(4*stepRows) == 0 {
			log.Printf("%d rows loaded", loaded)
		}
	}
	return written, nil
}

// A Cassandra that is flushing its index lets some writes time out.
var retries = &gocql.ExponentialBackoffRetryPolicy{NumRetries: 5, Min: time.Second, Max: 5 * time.Second}

// Result is what one run measured.
type Result struct {
	Queries   int
	PerSecond float64
	P50, P99  time.Duration
	// Recall is the share of the ten nearest rows that the answers had.
	Recall float64
}

// Run searches at LOCAL_ONE, the only level at which Cassandra does.
func (c *Client) Run(ctx context.Context, search Search, inFlight int, duration time.Duration) (Result, error) {
	where, bound := "", []any(nil)
	if search.belowLabel > 0 {
		where, bound = "WHERE label < ?", []any{search.belowLabel}
	}
	statement := fmt.Sprintf("SELECT id FROM %s %s ORDER BY embedding ANN OF ? LIMIT %d", c.table, where, nearest)
	var (
		mu        sync.Mutex
		latencies []time.Duration
		hits      atomic.Int64
	)
	start := time.Now()
	err := inParallel(ctx, inFlight, func(ctx context.Context, n int) (bool, error) {
		began, query := time.Now(), n%queryCount
		values := slices.Concat(bound, []any{encoded(embeddings.Encode(c.data.queries[query]))})
		rows := c.session.Query(statement, values...).Consistency(gocql.LocalOne).IterContext(ctx)
		var found []int
		for row := 0; rows.Scan(&row); found = append(found, row) {
			if !search.keeps(row) || slices.Contains(found, row) {
				return false, fmt.Errorf("row %d came twice, or fails the filter", row)
			} else if c.data.exact[search][query].has(row) {
				hits.Add(1)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		latencies = append(latencies, time.Since(began))
		return time.Since(start) < duration, rows.Close()
	})
	if err != nil {
		return Result{}, err
	}
	slices.Sort(latencies)
	count := len(latencies)
	return Result{
		Queries: count, PerSecond: float64(count) / time.Since(start).Seconds(), P50: latencies[count/2], P99: latencies[count*99/100],
		Recall: float64(hits.Load()) / float64(count*nearest),
	}, nil
}
