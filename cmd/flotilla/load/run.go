package load

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
)

// Pace says how hard a run drives the cluster, and when it ends: after Operations, or else after Duration.
type Pace struct {
	InFlight int
	// PerSecond, unless zero, starts operations on a fixed schedule. Latency then counts from the planned start.
	PerSecond  int
	Duration   time.Duration
	Operations int64
}

// Result is what one run measured.
type Result struct {
	Operations int64
	Elapsed    time.Duration
	P50, P99   time.Duration
}

// PerSecond returns the throughput.
func (r Result) PerSecond() float64 { return float64(r.Operations) / r.Elapsed.Seconds() }

// progress is what the runs on one table have done to it so far.
type progress struct{ started, counted atomic.Int64 }

// worker is one of a run's concurrent clients.
type worker struct {
	*Client
	consistency gocql.Consistency
	random      *rand.Rand
	// value and expected are scratch space.
	value, expected []byte
	// register is the one that this worker competes for, and registerValue what it last held.
	register, registerValue int64
}

func (w *worker) query(statement string, values ...any) *gocql.Query {
	return w.session.Query(statement, values...).Consistency(w.consistency)
}

// operation carries out the nth operation on its table, and says whether that counts.
type operation func(w *worker, n int64) (counts bool, err error)

// Run runs a workload, and ends at its first error. The workload may call for fewer requests in flight.
func (c *Client) Run(ctx context.Context, w Workload, pace Pace) (Result, error) {
	if err := c.prepare(ctx, w); err != nil {
		return Result{}, err
	}
	if w.clients > 0 {
		pace.InFlight = min(pace.InFlight, w.clients)
	}
	return c.drive(ctx, w.consistency, w.operation, c.tables[w.table.name], pace)
}

// Verify checks that the table holds what all runs of the workload so far add up to. It means nothing after a
// run with an error, as a failed write may have been applied.
func (c *Client) Verify(w Workload) error {
	if w.verify == nil {
		return nil
	}
	return w.verify(c.newWorker(gocql.Quorum), c.tables[w.table.name])
}

func (c *Client) newWorker(consistency gocql.Consistency) *worker {
	return &worker{Client: c, consistency: consistency, random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
}

func (c *Client) drive(ctx context.Context, consistency gocql.Consistency, operate operation, table *progress, pace Pace) (Result, error) {
	workers, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, pace.InFlight)
	var turns atomic.Int64
	start := time.Now()
	for i := range latencies {
		workers.Go(func() error {
			w := c.newWorker(consistency)
			w.register = int64(i % contendedKeys)
			for now := time.Since(start); ctx.Err() == nil; {
				began, ok := pace.await(turns.Add(1)-1, now)
				if !ok {
					return nil
				}
				counts, err := operate(w, table.started.Add(1)-1)
				if err != nil {
					return err
				}
				if now = time.Since(start); counts {
					latencies[i] = append(latencies[i], now-began)
				}
			}
			return ctx.Err()
		})
	}
	err := workers.Wait()
	result := Result{Elapsed: time.Since(start)}
	all := slices.Concat(latencies...)
	if result.Operations = int64(len(all)); len(all) > 0 {
		slices.Sort(all)
		result.P50, result.P99 = all[len(all)/2], all[len(all)*99/100]
	}
	table.counted.Add(result.Operations)
	return result, err
}

// await waits for a turn, and returns the time from which its latency counts. Times are since the run's start.
func (p Pace) await(turn int64, now time.Duration) (began time.Duration, ok bool) {
	began = now
	if p.PerSecond > 0 {
		began = time.Duration(float64(turn) / float64(p.PerSecond) * float64(time.Second))
	}
	if p.Operations > 0 && turn >= p.Operations || p.Operations == 0 && began >= p.Duration {
		return 0, false
	}
	time.Sleep(began - now)
	return began, true
}

// Operations counts those of all runs on a workload's table.
func (c *Client) Operations(w Workload) int64 { return c.tables[w.table.name].counted.Load() }
