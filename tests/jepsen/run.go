// Package jepsen runs workloads on real nodes while faults strike them, and checks what the clients saw.
// docs/guarantees.md says what is promised, and how to run these tests.
//
//	workloads   make requests, and name their checkers
//	faults      plan and inflict harm
//	history     records both
//	checkers    judge a history
//	report      writes a page for each run
package jepsen

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/faults"
	"flotilla/tests/jepsen/history"
	"flotilla/tests/jepsen/report"
	"flotilla/tests/jepsen/workloads"
)

const (
	// Of the operations that a workload's pace calls for, this share must be successful reads, and as many successful
	// writes, however few were tried. It is low because a busy machine slows the clients down.
	successFloor = 0.02
	// The log is 1 MiB, and reclaimed about every ten seconds.
	ballastEvery    = 250 * time.Millisecond
	fillingBytes    = 3 << 19
	fillingWriters  = 4
	flushEvery      = 3 * time.Second
	servingPatience = 10 * time.Second
)

// Options describe a run.
type Options struct {
	// Seed decides the faults and each client's choices. Timing is the machine's, so no two runs are quite alike.
	Seed uint64
	// The run goes on until it has lasted Duration, and has had Faults faults.
	Duration time.Duration
	Faults   int
	// Kinds names the faults to use. None means all.
	Kinds []string
	// Binary, if set, replaces the one built from this source.
	Binary string
}

type run struct {
	Options
	cluster   *faults.Cluster
	nodes     []*workloads.Node
	workloads []workloads.Workload
	recorder  *history.Recorder
	anomalies []checkers.Anomaly
}

// Run makes one run on a cluster of its own. It fails the test only if it cannot: anomalies are in the result.
func Run(t *testing.T, options Options) report.Run {
	planner, err := faults.NewPlanner(options.Seed, options.Kinds)
	if err != nil {
		t.Fatal(err)
	}
	r := &run{Options: options, workloads: workloads.All()}
	r.start(t)

	r.recorder = history.NewRecorder()
	stopLoad := r.startLoad()
	for count := 0; r.recorder.Now() < r.Duration || count < r.Faults; {
		calm, recovered := planner.Calm()
		if recovered {
			r.awaitServing()
		}
		time.Sleep(calm)
		r.cluster.Revive()
		episode := planner.Next()
		r.cluster.Inflict(episode, r.recorder)
		count += len(episode)
	}
	result := report.Run{Seed: r.Seed, Duration: r.recorder.Now(), Faults: r.recorder.Faults()}
	stopLoad()
	r.finish()

	for _, node := range r.cluster.Nodes {
		node.Kill()
		result.Logs = append(result.Logs, node.Log())
	}
	result.Ops = r.recorder.Ops()
	result.Anomalies = slices.Concat(r.check(result), r.anomalies)
	return result
}

func (r *run) start(t *testing.T) {
	cluster := harness.New(t, harness.Options{Nodes: faults.Nodes, Tags: "faults", Flags: append([]string{"--raft-log-mib", "1"}, faults.Flags...)})
	for range faults.Spares {
		cluster.Add()
	}
	r.cluster = faults.NewCluster(cluster.Nodes)
	r.cluster.FillLog = r.fillLog
	for _, node := range cluster.Nodes {
		if r.Binary != "" {
			node.Binary = r.Binary
		}
	}
	for _, node := range cluster.Nodes[:faults.Nodes] {
		node.Launch()
		client := &workloads.Node{Address: node.Address}
		r.nodes = append(r.nodes, client)
		t.Cleanup(client.Close)
	}
	for _, node := range cluster.Nodes[:faults.Nodes] {
		node.AwaitReady()
	}
	statements := []string{workloads.Keyspace, workloads.BallastSchema}
	for _, workload := range r.workloads {
		statements = append(statements, workload.Schema...)
	}
	for _, statement := range statements {
		harness.Eventually(t, func() error { return r.nodes[0].Exec(gocql.Quorum, statement) })
	}
	for _, node := range r.nodes {
		harness.Eventually(t, func() error { return node.Exec(gocql.Quorum, statements[len(statements)-1]) })
	}
}

// awaitServing keeps a slow machine from spending the run on nodes that are still starting.
func (r *run) awaitServing() {
	deadline := time.Now().Add(servingPatience)
	for _, node := range r.nodes {
		for node.Exec(gocql.Quorum, `SELECT count(*) FROM jepsen.ballast`) != nil && time.Now().Before(deadline) {
			time.Sleep(recoveryRetry)
			r.cluster.Revive()
		}
	}
}

func (r *run) newClient(workload, node int) *workloads.Client {
	return &workloads.Client{
		Node: r.nodes[node], Recorder: r.recorder, Rand: rand.New(rand.NewPCG(r.Seed, uint64(1+workload*faults.Nodes+node))),
		Template: history.Op{Workload: r.workloads[workload].Name, Node: node},
	}
}

// startLoad gives each workload a client on each node, and keeps flushes and the reclaiming of the log going.
func (r *run) startLoad() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	every := func(mean time.Duration, random *rand.Rand, step func()) {
		running.Go(func() {
			for ctx.Err() == nil {
				next := time.After(time.Duration(random.Int64N(int64(2 * mean))))
				step()
				select {
				case <-next:
				case <-ctx.Done():
				}
			}
		})
	}
	for i, workload := range r.workloads {
		for node := range r.nodes {
			client := r.newClient(i, node)
			every(time.Duration(faults.Nodes*float64(time.Second)/workload.PerSecond), client.Rand, func() { workload.Step(client) })
		}
	}
	// Faults make both of these fail.
	ballast, flushes := rand.New(rand.NewPCG(r.Seed, 1<<32)), rand.New(rand.NewPCG(r.Seed, 1<<33))
	every(ballastEvery, ballast, func() { _ = r.nodes[ballast.IntN(faults.Nodes)].WriteBallast(gocql.Quorum, ballast.Int()) })
	every(flushEvery, flushes, func() { _, _ = r.cluster.Nodes[flushes.IntN(faults.Nodes)].Run("flush") })
	return func() {
		cancel()
		running.Wait()
	}
}

// fillLog tries for a few seconds at most, as other faults may stop all writes.
func (r *run) fillLog(through int) {
	const rows = fillingBytes / workloads.BallastRowBytes
	var writers sync.WaitGroup
	deadline := time.Now().Add(3 * time.Second)
	for first := range fillingWriters {
		writers.Go(func() {
			for row := first; row < rows && time.Now().Before(deadline); row += fillingWriters {
				_ = r.nodes[through].WriteBallast(gocql.Quorum, row)
			}
		})
	}
	writers.Wait()
}

func (r *run) check(result report.Run) (anomalies []checkers.Anomaly) {
	byWorkload := history.GroupBy(result.Ops, func(op history.Op) string { return op.Workload })
	for _, workload := range r.workloads {
		ops := byWorkload[workload.Name]
		anomalies = append(anomalies, checkers.EachKey(ops, workload.Check)...)
		floor := max(1, int(successFloor*workload.PerSecond*result.Duration.Seconds()))
		if anomaly := checkers.Enough(workload.Name, ops, floor); anomaly != nil {
			anomalies = append(anomalies, *anomaly)
		}
	}
	return anomalies
}
