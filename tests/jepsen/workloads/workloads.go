// Package workloads makes the requests of a fault run, and records them. Each workload has tables of its own and
// names its checker, so that all can share a cluster.
package workloads

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/history"
)

// Keyspace creates the keyspace of every workload.
const Keyspace = `CREATE KEYSPACE IF NOT EXISTS jepsen WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`

// Workload is one kind of traffic, for one run.
type Workload struct {
	Name   string
	Schema []string
	// PerSecond is the pace of all its clients together.
	PerSecond float64
	// Step makes one operation.
	Step func(*Client)
	// Final reads what a key came to. It is called until it reports success.
	Final func(c *Client, key int) bool
	Check checkers.Checker
}

// All returns a fresh instance of every workload.
func All() []Workload {
	return []Workload{
		register("register", newCQLRegister), lastWriteWins(), list(), set(), counter(), bank(), batches(), deletes(), schema(), scan(),
		view(), index(),
		register("register_grpc", newGRPCRegister), register("register_go_client", newGoClientRegister),
	}
}

// Client makes one operation at a time, through one node.
type Client struct {
	*Node
	Rand     *rand.Rand
	Recorder *history.Recorder
	// Template has the fields that the client's operations share.
	Template history.Op
}

// do makes and records an operation, and returns its result if it succeeded.
func (c *Client) do(function history.Function, key int, args []int64, call func() ([]int64, error)) ([]int64, bool) {
	op := c.Template
	op.Function, op.Key, op.Args, op.Start = function, key, args, c.Recorder.Now()
	result, err := call()
	op.End = c.Recorder.Now()
	switch {
	case err == nil:
		op.Outcome, op.Result = history.OK, result
	case errors.Is(err, ErrNotApplied) || function.Reads():
		op.Outcome, op.Error = history.Failed, err.Error()
	default:
		op.Outcome, op.Error = history.Unknown, err.Error()
	}
	op.Unexpected = errors.Is(err, ErrUnexpected)
	c.Recorder.AddOp(op)
	return op.Result, err == nil
}

// write records a statement. Every level promises a majority, so it picks any.
func (c *Client) write(function history.Function, key int, args []int64, statement string, values ...any) {
	level := pick(c, gocql.One, gocql.LocalOne, gocql.Quorum, gocql.LocalQuorum)
	c.do(function, key, args, func() ([]int64, error) { return nil, c.Exec(level, statement, values...) })
}

// read records a query: most often a leader read, and always if it is final.
func (c *Client) read(key int, query func(gocql.Consistency) ([]int64, error)) bool {
	function, level := history.Read, c.leaderLevel()
	if !c.Template.Final && c.chance(0.25) {
		function, level = history.ReadAtOne, pick(c, gocql.One, gocql.LocalOne)
	}
	_, ok := c.do(function, key, nil, func() ([]int64, error) { return query(level) })
	return ok
}

func (c *Client) leaderLevel() gocql.Consistency {
	return pick(c, gocql.Two, gocql.Quorum, gocql.LocalQuorum, gocql.Serial)
}

func (c *Client) chance(p float64) bool { return c.Rand.Float64() < p }

func pick[T any](c *Client, choices ...T) T { return choices[c.Rand.IntN(len(choices))] }

// keys moves a workload to a new key every few writes. That bounds a checker's search, and visits every range.
type keys struct {
	writesPerKey int64
	writes       atomic.Int64
}

// next returns the key for a write, and a number for it, from 0, that no other write to that key gets.
func (k *keys) next() (key int, n int64) {
	count := k.writes.Add(1) - 1
	return int(count / k.writesPerKey), count % k.writesPerKey
}

// toRead returns the key last written, or now and then an older one, which has been through flushes and snapshots.
func (k *keys) toRead(c *Client) int {
	latest := int(max(k.writes.Load()-1, 0) / k.writesPerKey)
	if c.chance(0.2) {
		return c.Rand.IntN(latest + 1)
	}
	return latest
}

// mix returns a Step that reads or writes.
func mix(k *keys, read func(c *Client, key int) bool, write func(c *Client, key int, n int64)) func(*Client) {
	return func(c *Client) {
		if c.chance(0.4) {
			read(c, k.toRead(c))
			return
		}
		key, n := k.next()
		write(c, key, n)
	}
}
