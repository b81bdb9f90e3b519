package load

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
)

// After a failure a client rests, or those of a dead cluster would spin.
const failureRest = 10 * time.Millisecond

// Pace says how hard a run drives the cluster, and when it ends: after Operations, or else after Duration.
type Pace struct {
	InFlight int
	// PerSecond, unless zero, starts operations on a fixed schedule. Latency then counts from the planned start.
	PerSecond  int
	Duration   time.Duration
	Operations int64
	// Persist counts failed requests and goes on. A wrong answer ends any run.
	Persist bool
	// Report, unless nil, is given each second's figures, and the time since the start.
	Report func(at time.Duration, second Result)
}

// Result is what one run measured.
type Result struct {
	Operations                   int64
	Elapsed                      time.Duration
	P50, P95, P99, P999, Longest time.Duration
	Failures                     int64
	// FirstFailure is the message of the run's first failed request.
	FirstFailure string
}

// PerSecond returns the throughput.
func (r Result) PerSecond() float64 { return float64(r.Operations) / max(r.Elapsed, 1).Seconds() }

// progress is what the runs on one table have done to it so far.
type progress struct {
	started, counted atomic.Int64
	// unsure is set once a request has failed, as a failed write may have been applied.
	unsure atomic.Bool
	latest latestKeys
}

// worker is one of a run's concurrent clients.
type worker struct {
	*Client
	session     *gocql.Session
	progress    *progress
	consistency gocql.Consistency
	random      *rand.Rand
	// value and expected are scratch space.
	value, expected []byte
	// register is the one that this worker competes for, and registerValue what it last held.
	register, registerValue int64
	zipfian                 *zipfian
}

func (w *worker) query(statement string, values ...any) *gocql.Query {
	return w.session.Query(statement, values...).Consistency(w.consistency)
}

// operation carries out the nth operation on its table, and says whether that counts.
type operation func(w *worker, n int64) (counts bool, err error)

// Run runs a workload, which may call for fewer requests in flight. With an error it returns the figures so far.
func (c *Client) Run(ctx context.Context, w Workload, pace Pace) (Result, error) {
	if err := c.Prepare(ctx, w, nil); err != nil {
		return Result{}, err
	}
	if w.clients > 0 {
		pace.InFlight = min(pace.InFlight, w.clients)
	}
	return c.drive(ctx, w.consistency, w.operation, c.tables[w.table.name], pace)
}

// Verify checks that the table holds what all runs of the workload so far add up to. After a failed request
// there is no knowing, and it checks nothing.
func (c *Client) Verify(w Workload) (checked bool, err error) {
	table := c.tables[w.table.name]
	if table.unsure.Load() {
		return false, nil
	}
	if w.verify == nil { // its reads have checked their answers
		return true, nil
	}
	return true, w.verify(c.newWorker(gocql.Quorum, table), table)
}

// Operations counts those of all runs on a workload's table.
func (c *Client) Operations(w Workload) int64 { return c.tables[w.table.name].counted.Load() }

func (c *Client) newWorker(consistency gocql.Consistency, table *progress) *worker {
	return &worker{Client: c, session: c.prompt, progress: table, consistency: consistency, random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
}

// run is the state that the workers of one run share.
type run struct {
	pace            Pace
	start           time.Time
	turns, failures atomic.Int64
	firstFailure    string
	latencies       histogram
}

func (c *Client) drive(ctx context.Context, consistency gocql.Consistency, operate operation, table *progress, pace Pace) (Result, error) {
	r := &run{pace: pace, start: time.Now()}
	workers, ctx := errgroup.WithContext(ctx)
	for i := range pace.InFlight {
		w := c.newWorker(consistency, table)
		if w.register = int64(i % contendedKeys); pace.InFlight > 1 && pace.PerSecond == 0 {
			w.session = c.gathering
		}
		workers.Go(func() error { return r.work(ctx, w, operate) })
	}
	var reporter sync.WaitGroup
	defer reporter.Wait()
	if pace.Report != nil {
		reporter.Go(func() { r.report(ctx) })
	}
	err := workers.Wait()
	result := r.latencies.since(new(counts))
	result.Elapsed, result.Failures, result.FirstFailure = time.Since(r.start), r.failures.Load(), r.firstFailure
	if err == nil && pace.Operations == 0 {
		result.Elapsed = max(result.Elapsed, pace.Duration) // at a low rate the last operation starts well before the end
	}
	table.counted.Add(result.Operations)
	return result, err
}

func (r *run) work(ctx context.Context, w *worker, operate operation) error {
	for now := time.Since(r.start); ; {
		began, ok := r.awaitTurn(ctx, now)
		if !ok {
			return ctx.Err()
		}
		counts, err := operate(w, w.progress.started.Add(1)-1)
		if err != nil {
			if w.progress.unsure.Store(true); !r.pace.Persist || errors.Is(err, ErrWrongAnswer) {
				return err
			}
			if r.failures.Add(1) == 1 {
				r.firstFailure = err.Error()
			}
			time.Sleep(failureRest)
		}
		if now = time.Since(r.start); counts && err == nil {
			r.latencies.add(now - began)
		}
	}
}

// awaitTurn returns the time from which the next operation's latency counts. Times are since the run's start.
func (r *run) awaitTurn(ctx context.Context, now time.Duration) (began time.Duration, ok bool) {
	p, turn := &r.pace, r.turns.Add(1)-1
	if began = now; p.PerSecond > 0 {
		began = time.Duration(float64(turn) / float64(p.PerSecond) * float64(time.Second))
	}
	if p.Operations > 0 && turn >= p.Operations || p.Operations == 0 && max(began, now) >= p.Duration {
		return 0, false
	}
	if began > now {
		select {
		case <-time.After(began - now):
		case <-ctx.Done():
		}
	}
	return began, ctx.Err() == nil
}

func (r *run) report(ctx context.Context) {
	var seen counts
	var before time.Duration
	var failedBefore int64
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		second, now, failed := r.latencies.since(&seen), time.Since(r.start), r.failures.Load()
		second.Elapsed, second.Failures = now-before, failed-failedBefore
		before, failedBefore = now, failed
		r.pace.Report(now, second)
	}
}
